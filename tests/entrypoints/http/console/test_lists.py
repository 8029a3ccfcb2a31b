"""Finding things in the console's lists, and coming back to them."""

from urllib.parse import urlsplit

import pytest

from oncegate.adapters.sql.repositories import walk
from oncegate.domain import filters
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.usecases.runs import search
from tests.support.commands import Commands
from tests.support.driver import Driver


def leads(page):
    return [each["text"] for each in page.all(tag="b")]


def address(page, part):
    return next(each for each in sorted(page.addresses) if part in each)


@pytest.mark.parametrize(
    ("kind", "path", "command"),
    [
        (filters.Jobs, "jobs", "jobs list"),
        (filters.Executions, "executions", "executions list"),
        (filters.Tokens, "tokens", "tokens list"),
        (filters.Trusts, "trusts", "trusts list"),
        (filters.Devices, "devices", "devices list"),
        (filters.Hooks, "hooks", "hooks list"),
        (filters.HookDeliveries, "hooks/shop/deliveries", "hooks deliveries shop"),
        (filters.Audit, "audit", "audit list"),
    ],
)
def test_the_console_the_api_and_the_command_take_every_filter(
    ada, gate, http, home, capsys, monkeypatch, kind, path, command
):
    gate.hooks.create("shop", provider="github")
    values = {"text": "report", "time": "2027-01-04T09:00", "choice": None}
    given = {name: values[f.kind] or f.choices[1] for name, f in kind.fields().items()}
    given |= {"until": "2027-01-05T09:00"} if "until" in given else {}
    section = "/tasks" if path == "jobs" else f"/tasks/{path.removesuffix('/deliveries')}"
    page = ada.get(section, **given)
    assert page.status == 200
    for name, value in given.items():
        chosen = page.all(tag="option", value=value, selected=None)
        parts = (
            each.get("value", "") for each in page.all(name=name) + page.all(name=f"{name}_time")
        )
        assert "T".join(parts) == value or chosen
    assert http.get(f"/api/v1/admin/{path}", params=given).status_code == 200
    assert http.get(f"/api/v1/admin/{path}", params={"sort": "best"}).status_code == 400
    cli = Commands(home, capsys, monkeypatch)
    cli.text(*command.split(), *(f"--{name}={value}" for name, value in given.items()))
    assert "The sort 'best' is not one of" in cli(*command.split(), "--sort", "best").err


def test_last_nights_failures_show_their_reasons_and_outlast_a_rerun(ada, runtime, clock):
    driver = Driver(runtime)
    driver.finish(driver.running(), Status.FAILED)
    clock.advance("2h")
    driver.tell(driver.running(), Outcome(Status.TIMED_OUT, "It took too long."), b"Disk full")
    driver.finish(driver.running(), Status.LOST)
    driver.finish(driver.running(), printed=b"Disk full")
    assert len(leads(ada.get(address(ada.get("/tasks/executions"), "ANY_FAILURE")))) == 3
    listed = "/tasks/executions?name=REP&status=ANY_FAILURE&grep=disk&since=1h"
    page = ada.get(listed)
    assert (leads(page), "It took too long." in page.text(tag="tbody")) == (["report"], True)
    detail = ada.get(address(page, "back="))
    again = ada.get(ada.post(address(detail, "/rerun"), key="one-showing").headers["location"])
    assert listed in detail.addresses & again.addresses


def test_a_bounded_search_offers_to_go_on_in_the_console_and_the_api(ada, gate, http, monkeypatch):
    monkeypatch.setattr(walk, "STAGE", 2)
    monkeypatch.setattr(walk, "LEAST_OF_A_RANGE", 2)
    ada.submit("/tasks/jobs/report")
    gate.trigger("report"), gate.trigger("report")
    first = ada.get("/tasks/executions", cause="console")
    assert "Nothing matches so far" in first.text()
    assert leads(ada.get(first.one(text="Search further")["href"])) == ["report"]
    url = "/api/v1/admin/executions?cause=console"
    second = http.get(f"{url}&after={http.get(url).json()['data']['next']}").json()["data"]
    assert (second["total"], second["next"]) == (1, None)
    assert len(gate.executions.list(cause="console")) == 1


def test_searching_further_keeps_what_was_found(ada, runtime, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXECUTIONS", 1)
    driver, printed = Driver(runtime), [b"", b"full", b"", b"full", b"", b"full"]
    runs = [driver.finish(driver.running(), printed=each).id for each in printed]
    pages = [ada.get("/tasks/executions", grep="full")]
    while further := pages[-1].all(text="Search further"):
        pages.append(ada.get(further[0]["href"]))
    assert [len(leads(page)) for page in pages] == [1, 1, 2, 2, 3, 3]
    shown = [each["text"].split()[1] for each in pages[-1].all(**{"class": "lead"})]
    assert shown == [each[-8:] for each in runs[::-2]]
    assert ada.get("/tasks/executions", grep="full", earlier="1," * 30 + "1").status == 400


def test_expiring_tokens_keep_their_filter_and_page_across_actions(ada, gate, clock):
    for n in range(26):
        clock.advance("1s")
        gate.tokens.create(f"n{n}", scopes="metrics:read", expires="9d", read_limit=77)
    gate.tokens.create("lasting", scopes="metrics:read")
    listed = "/tasks/tokens?status=EXPIRING&sort=expiry&page=2"
    page = ada.get(listed)
    assert leads(page) == ["n25"]
    assert "77 reads a minute" in page.text()
    assert "2027-01-13T08:00:26Z" in {
        each["datetime"] for each in page.all(**{"data-style": "clock"})
    }
    assert ada.post(address(page, "/rotate"), overlap="1d").one(text="Done")["href"] == listed
    [left] = leads(page := ada.get(listed))  # its successor, and not the rotated one
    history = address(page, "/audit?target=")
    after = ada.post(address(page, "/revoke")).headers["location"]
    assert after == f"{listed}&done=revoked"
    assert len(leads(ada.get(after))) == 25  # The second page is gone, so this is the first.
    assert f"{left} " in (rows := ada.get(history).text(tag="tbody"))
    assert (rows.split().count("ada"), len(leads(ada.get(history)))) == (2, 2)


def test_a_token_with_exactly_the_name_comes_first(ada, gate, clock):
    for name in "Überweisung", "Überweisung 2":
        clock.advance("1s")
        gate.tokens.create(name, scopes="metrics:read")
    assert leads(ada.get("/tasks/tokens", name="üBERWEISUNG")) == ["Überweisung", "Überweisung 2"]


def test_a_pasted_token_is_sought_by_its_key_id_alone(ada, gate):
    issued = gate.tokens.create("ci", scopes="metrics:read")
    cut = ada.get("/tasks/tokens", name=issued.token).headers["location"]
    assert (cut, leads(ada.get(cut))) == (f"/tasks/tokens?name={issued.key_id}", ["ci"])


def test_a_job_that_is_disabled_still_leads_back_to_its_list(ada):
    job = ada.get(address(ada.get("/tasks", name="REP"), "/jobs/report"))
    assert (
        "/tasks?name=REP"
        in ada.get(ada.post(address(job, "/disable")).headers["location"]).addresses
    )


def test_one_device_is_found_named_in_the_dialog_and_revoked(ada, gate):
    wanted, _ = (gate.devices.issue("Kasse Süd", groups="ops").id for _ in range(2))
    assert len(leads(ada.get("/tasks/devices", name="SÜD"))) == 2
    page = ada.get("/tasks/devices", name=wanted[:8])
    assert wanted in page.text(tag="dialog")
    after = ada.post(address(page, "/revoke")).headers["location"]
    assert after == f"/tasks/devices?name={wanted[:8]}&done=revoked"


@pytest.mark.parametrize("back", ["//evil.example/", "/../../x#y", "a=\r\nb&self=1&segments=2"])
def test_the_way_back_leads_only_to_the_list(ada, gate, back):
    revoke = f"/tasks/devices/{gate.devices.issue('till', groups='ops').id}/revoke"
    answer = ada.client.post(revoke, params={"back": back}, data={"csrf_token": ada.csrf})
    assert urlsplit(answer.headers["location"])[:3] == ("", "", "/tasks/devices")


def test_each_wrong_value_is_named_at_its_field_and_kept(ada):
    page = ada.get("/tasks/audit", since="2027-02-30T09:00", until="soon", actor="ada")
    assert page.status == 400
    assert [each["value"] for each in page.all(**{"aria-invalid": "true"})] == [
        "2027-02-30T09:00",
        "soon",
    ]
    assert page.text(id="until-fault").startswith("'soon' is neither a time")
    assert page.one(name="actor")["value"] == "ada"
    backwards = ada.get("/tasks/executions", since="1h", until="2h")
    assert backwards.text(id="until-fault") == "The end must be after the start."
    extreme = {"since": "0001-01-01T00:00Z", "until": "9999-12-31T23:59Z"}
    for zone in "America/Lima", "Asia/Tokyo":
        assert ada.get("/tasks/executions", **extreme, zone=zone).status == 200


def test_a_bookmarked_search_narrows_the_jobs(ada, apply):
    apply('jobs.zebra.command = "true"')
    assert len(leads(ada.get("/tasks"))) > 1
    assert leads(ada.get("/tasks", name="zeb")) == ["zebra"]
