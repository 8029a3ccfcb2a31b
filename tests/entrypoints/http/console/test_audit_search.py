"""The audit log's search finds whatever its columns show."""

import re

import pytest


def actions(ada, **query):
    page = ada.get("/tasks/audit", **query)
    assert page.status == 200
    return [each["text"] for each in page.all(tag="code", **{"class": "muted"})]


@pytest.mark.both_databases
def test_a_target_is_found_by_its_name_across_rotations(ada, gate):
    first = gate.tokens.create("Billing", scopes="metrics:read")
    gate.tokens.create("billing-2", scopes="metrics:read")
    gate.tokens.revoke(gate.tokens.rotate(first.key_id).key_id)
    gate.devices.issue("Till 4", jobs="report")
    gate.trigger("report")
    history = ["token.revoke", "token.create", "token.rotate", "token.create"]
    assert actions(ada, target="billing") == history
    assert actions(ada, target=f"{first.prefix}…") == history[2:]
    assert actions(ada, target="till 4") == ["device.issue"]
    assert actions(ada, target="report") == ["execution.start", "job.create"]
    assert actions(ada, target="billing", action="revoke") == ["token.revoke"]
    gate.users.set_permissions("ada", [])
    assert actions(ada, target="billing") == []


def test_the_action_is_chosen_from_a_list(ada):
    page = ada.get("/tasks/audit", action="token.revoke")
    chosen = page.one(tag="option", value="token.revoke")
    assert (chosen["text"], "selected" in chosen) == ("Token revoked", True)


def test_a_date_means_the_whole_day(ada, clock):
    today, everything = clock().date().isoformat(), actions(ada)
    for day in today, "Today":
        assert actions(ada, since=day, until=day) == everything != []
        assert ada.get("/tasks/audit", until=day).one(name="until")["value"] == today
    assert actions(ada, until="yesterday") == actions(ada, until=today, until_time="00:00") == []


def test_details_show_times_as_times(ada, gate):
    token = gate.tokens.create("ci", scopes="metrics:read")
    details = ada.get("/tasks/audit", target="ci").text(tag="dialog")
    assert f"expiresAt {token.expires_at:%Y-%m-%d %H:%M:%S} UTC" in details
    assert not re.search(r"\dT\d\d:", details)
