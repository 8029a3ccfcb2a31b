"""The pages of tokens, devices and the audit log."""

import json
import shlex
from datetime import timedelta

import pytest

from oncegate.adapters.sql.repositories import audit

NEW = "/tasks/tokens/new"
CI = {"name": "ci", "scope": ["jobs:read", "jobs:trigger"], "job": "deploy"}


@pytest.mark.parametrize(
    "can",
    [[], ["tokens:read"]]
    + [["tokens:read", f"tokens:{each}"] for each in ("create", "rotate", "revoke")],
)
def test_each_button_and_its_route_need_their_own_permission(ada, gate, can):
    token = f"/tasks/tokens/{gate.tokens.create('old', scopes='metrics:read').key_id}"
    listed = ada.get("/tasks/tokens")
    assert listed.status == (200 if can else 403)
    assert ("/tasks/tokens" in ada.get("/tasks").addresses) == bool(can)
    assert ada.get(NEW).status == (200 if "tokens:create" in can else 403)
    for verb, path in {
        "create": NEW,
        "rotate": f"{token}/rotate",
        "revoke": f"{token}/revoke",
    }.items():
        allowed, before = f"tokens:{verb}" in can, gate.tokens.list()
        assert (path in listed.addresses) == allowed
        assert (ada.post(path, CI, key="one-showing").status != 403) == allowed
        assert (gate.tokens.list() != before) == allowed


@pytest.mark.parametrize("can", ["tokens:create"])
def test_one_who_may_only_create_is_never_sent_to_the_list(ada):
    assert NEW in ada.get("/tasks").addresses
    issued = ada.submit(NEW, CI)
    assert issued.text(id="secret").startswith("fja_")
    assert "/tasks/tokens" not in issued.addresses


def test_a_new_token_is_in_one_answer_and_nowhere_else(ada, gate, http, home):
    fields = CI | {"key": ada.get(NEW).one(name="key")["value"], "expires": " 30D"}
    issued = ada.post(NEW, fields, addresses="127.0.0.1, ::1", trigger_limit="5")
    token = issued.text(id="secret")
    assert http.get("/openapi/v1/jobs", headers={"Authorization": f"Bearer {token}"}).is_success

    reloaded = ada.post(NEW, fields)
    assert reloaded.status == 409
    [stored] = gate.tokens.list()
    assert (stored.trigger_limit, stored.expires_at - stored.created_at) == (5, timedelta(days=30))
    elsewhere = [
        reloaded.html,
        str(issued.headers),
        *issued.addresses,
        ada.get("/tasks/audit").html,
    ]
    elsewhere += [file.read_text("latin-1") for file in home.rglob("*") if file.is_file()]
    assert not [text for text in elsewhere if token[-43:] in text]


def test_a_rotation_sent_twice_makes_one_successor(ada, gate):
    old = gate.tokens.create("ci", scopes="metrics:read")
    first, second = (ada.post(f"/tasks/tokens/{old.key_id}/rotate", overlap="1h") for _ in range(2))
    assert (first.status, second.status) == (200, 409)
    assert first.text(id="secret") not in second.html
    assert [token.status for token in gate.tokens.list()] == ["ACTIVE", "ACTIVE"]


def test_a_bad_token_form_keeps_what_was_typed(ada, gate):
    page = ada.submit(NEW, CI, group="ops", expires="2w", read_limit="7")
    assert page.text(role="alert") == "'2w' is not a duration; did you mean '14d'?"
    assert [each["value"] for each in page.all(checked=None)] == [*CI["scope"], "ops", "deploy"]
    typed = [page.one(name=name)["value"] for name in ("name", "expires", "read_limit")]
    assert typed == ["ci", "2w", "7"]
    assert gate.tokens.list() == []


@pytest.mark.parametrize(
    "gate_settings", [{"scopes": ["orders:write"], "public_url": "http://gate.example/it's;$(x)"}]
)
def test_the_guide_is_cut_down_to_the_token_and_quotes_what_it_is_given(ada):
    assert ada.get(NEW).one(value="orders:write")
    issued = ada.submit(NEW, CI, scope=["jobs:trigger", "orders:write"])
    shown = [each["id"].removeprefix("curl-") for each in issued.all(tag="code")]
    assert shown == ["secret", "trigger", "outcome", "output", "cancel", "mcp", "verify"]
    assert [each["text"] for each in issued.all(tag="option")] == ["deploy"]
    words = shlex.split(issued.one(id="curl-trigger")["text"].replace("\\\n", ""))
    assert "http://gate.example/it's;$(x)/openapi/v1/jobs/deploy/executions" in words
    assert f"Authorization: Bearer {issued.text(id='secret')}" in words
    assert json.loads(words[-1]) == {"params": {"version": "text"}}


def test_tokens_are_filtered_and_warn_near_their_expiry(ada, gate):
    gate.tokens.create("erp", scopes="metrics:read", expires="13d")
    gate.tokens.create("ci", scopes="metrics:read", expires="15d")
    gate.tokens.revoke(gate.tokens.create("ci-old", scopes="metrics:read", expires="1d").key_id)
    assert "Expires soon" in ada.get("/tasks/tokens", name="erp").text(tag="tbody")
    assert "Expires soon" not in ada.get("/tasks/tokens", name="ci").text(tag="tbody")
    active = ada.get("/tasks/tokens", name="ci", status="ACTIVE")
    assert [each["text"] for each in active.all(tag="b")] == ["ci"]


def test_a_device_is_revoked_once(ada, gate):
    revoke = f"/tasks/devices/{gate.devices.issue('phone', groups='ops').id}/revoke"
    assert revoke in ada.get("/tasks/devices").addresses
    after = ada.get(ada.post(revoke).headers["location"])
    assert after.text(role="status") == "The device has been revoked."
    assert revoke not in after.addresses
    assert gate.devices.list()[0].status == "REVOKED"


def actions(page):
    return [each["text"] for each in page.all(tag="code")]


def test_the_audit_log_is_filtered_by_actor_job_and_the_viewers_own_time(ada, gate, clock):
    clock.advance("1h")  # to 09:00 UTC
    ada.post("/tasks/jobs/report/disable")
    clock.advance("1h")
    gate.jobs.enable("report")
    assert actions(ada.get("/tasks/audit", actor="ada", job="report")) == ["job.disable"]
    hour = {"since": "2027-01-04T17:30", "until": "2027-01-04T18:30"}
    assert actions(ada.get("/tasks/audit", **hour, zone="Asia/Shanghai")) == ["job.enable"]
    assert actions(ada.get("/tasks/audit", **hour)) == []


def test_a_search_of_the_audit_log_in_stages_misses_and_repeats_nothing(
    ada, gate, clock, monkeypatch
):
    monkeypatch.setattr(audit, "STAGE", 4)
    for _ in range(7):
        clock.advance("1s")
        gate.trigger("report")
        gate.trigger("deploy", params={"version": "v1"})
    pages = [ada.get("/tasks/audit", job="report")]
    while older := pages[-1].all(text="Search further"):
        pages.append(ada.get(older[0]["href"]))
    assert len(pages) > 2
    assert actions(pages[-1]) == ["execution.start"] * 7 + ["job.create"]
