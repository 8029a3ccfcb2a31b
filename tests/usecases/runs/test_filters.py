"""What each list's filters find, through the library and on both databases."""

from datetime import timedelta
from itertools import product

import pytest

from oncegate import Invalid
from oncegate.adapters.sql.repositories import walk
from oncegate.domain import filters
from oncegate.domain.access.grants import Role
from oncegate.domain.paging import Paging
from oncegate.domain.runs.executions import Status
from oncegate.usecases.access import audit
from oncegate.usecases.runs import executions, search
from tests.support.backlogs import multiply, work_of
from tests.support.driver import definition
from tests.support.people import person
from tests.support.senders import Sender

pytestmark = pytest.mark.both_databases

FAILURES = Status.FAILED, Status.TIMED_OUT, Status.LOST


def ids(records):
    return [each.id for each in records]


def every_page(driver, by, where):
    """The ids on every page of every driver."""
    found, after = [], None
    while True:
        pages = [driver.read(executions.page, by, Paging(1, 2, None, after), where)]
        for number in range(2, pages[0].pages + 1):
            pages.append(driver.read(executions.page, by, Paging(number, 2, 3, after), where))
        assert sum(len(page.records) for page in pages) == pages[0].total
        found += [each.id for page in pages for each in page.records]
        if (after := pages[0].next) is None:
            return found


@pytest.mark.parametrize("most_jobs", [1, 50])
def test_filters_of_executions_combine_and_stay_within_the_grant(
    driver, clock, monkeypatch, most_jobs
):
    bounds = {"STAGE": 5, "LEAST_OF_A_RANGE": 2, "NEIGHBOURS": 2, "DISORDER": 1}
    for name, value in (bounds | {"MOST_NAMED": most_jobs, "MOST_GRANTED": most_jobs}).items():
        monkeypatch.setattr(walk, name, value)
    monkeypatch.setattr(search, "MAX_EXECUTIONS", 3)
    names = ["Überweisung", "überblick", "über-secret", "report"]
    driver.apply(*map(definition, names))
    driver.abroad.job("report")
    vic = person(driver, "vic", Role.VIEWER, jobs=["Überweisung", "überblick", "report"])
    admin, runs, printed = driver.admin(), [], {}
    for n, (status, name) in enumerate(product((*FAILURES, Status.SUCCESS), names)):
        clock.advance("1m")
        running = driver.running(name, by=admin if n % 3 else None)
        printed[running.id] = b"Disk FULL" if n % 5 < 3 else b""
        runs.append(driver.finish(running, status, printed=printed[running.id]))
    runs += [driver.run("über-secret"), driver.run("überblick")]
    driver.abroad.run()
    since, until = runs[3].triggered_at, runs[13].triggered_at
    meanings = [
        ({}, lambda run: True),
        ({"status": filters.ANY_FAILURE}, lambda run: run.status in FAILURES),
        ({"status": "ACCEPTED", "name": "ÜBER"}, lambda run: run in runs[-2:]),
        ({"name": "ÜBER"}, lambda run: run.job_name != "report"),
        ({"name": "secret"}, lambda run: run.job_name == "über-secret"),
        ({"job": "report", "status": "LOST"}, lambda run: run is runs[11]),
        ({"cause": "console"}, lambda run: run.actor == "admin:ada"),
        ({"since": since, "until": until}, lambda run: run in runs[3:13]),
        (
            {"grep": "disk full", "status": filters.ANY_FAILURE, "since": since, "name": "über"},
            lambda run: run in runs[3:12] and printed[run.id] and run.job_name != "report",
        ),
    ]
    for (where, meant), by in product(meanings, (admin, vic)):
        oldest = [r.id for r in runs if meant(r) and (by is admin or "secret" not in r.job_name)]
        assert oldest or by is vic
        assert every_page(driver, by, filters.Executions(**where)) == oldest[::-1], where
        assert every_page(driver, by, filters.Executions(**where, sort="oldest")) == oldest, where


def test_a_time_finds_its_executions_after_the_clock_was_set_back(driver, gate, clock):
    driver.job()
    start, runs = clock.now, []
    for minutes in 0, 50, 10, 20:
        clock.now = start + timedelta(minutes=minutes)
        runs.append(driver.run().id)
    border = start + timedelta(minutes=15)
    assert ids(gate.executions.list(since=border)) == [runs[3], runs[1]]
    assert ids(gate.executions.list(until=border)) == [runs[2], runs[0]]
    assert len(gate.executions.list(since="0001-01-01", until="9999-12-31")) == 4
    assert (
        gate.executions.list(since="9999-12-31") == gate.executions.list(until="0001-01-01") == []
    )


@pytest.mark.counts_rows
def test_no_filter_of_executions_costs_more_as_history_grows(driver, clock, monkeypatch):
    monkeypatch.setattr(walk, "STAGE", 200)
    monkeypatch.setattr(search, "MAX_EXECUTIONS", 50)
    driver.apply(definition("report"), definition("rare"))
    driver.finish(driver.running("rare"), Status.FAILED)
    clock.advance("1h")
    border, costs = clock.now, []
    clock.advance("1h")
    multiply(driver, driver.cancel(driver.run()), 300)
    wanted = [
        {"status": filters.ANY_FAILURE},
        {"name": "RARE"},
        {"cause": "hook"},
        {"grep": "nothing"},
        {"until": border},
        {"since": border + timedelta(days=1)},
        {"since": border, "sort": "oldest"},
    ]
    for count in 1, 3000:
        clock.advance("1h")
        multiply(driver, driver.cancel(driver.run()), count)
        reads = (executions.page, driver.local_caller, Paging(1, 5, 20))
        costs.append([work_of(driver, *reads, filters.Executions(**each))[1] for each in wanted])
    rows = zip(wanted, *costs, strict=True)
    assert [(each, early, late) for each, early, late in rows if late > early * 3 / 2 + 20] == []


def test_jobs_are_found_by_name_group_and_state(driver, gate):
    driver.apply(
        definition("Überweisung", schedule="@yearly"),
        definition("b", group="Übersee", schedule="@hourly"),
        definition("a"),
        definition("off"),
    )
    driver.finish(driver.running("a"), Status.LOST)
    driver.switch(False, "off")
    for where, names in [
        ({"name": "üBER"}, ["b", "Überweisung"]),
        ({"status": "failing"}, ["a"]),
        ({"status": "disabled"}, ["off"]),
        ({"status": "enabled", "sort": "next"}, ["b", "Überweisung", "a"]),
    ]:
        assert [job.job_name for job in gate.jobs.list(**where)] == names


def test_a_search_takes_any_case_and_no_character_as_a_pattern(driver, gate):
    names = ["Überweisung", "ΟΔΟΣ", "οδος", "Straße", "ü[^a]*?", "ü.(x|y)\\$", "a/_%", "üx", "账单"]
    for name in names:
        driver.token(name)
    for text in "ÜBERWEISUNG", "οδοσ", "STRAẞE", "Ü[^A]*?", "Ü.(X|Y)\\$", "/_%", "Ü?", "Ü.", "单":
        found = {token.name for token in gate.tokens.list(name=text)}
        assert found == {name for name in names if text.casefold() in name.casefold()}, text
    with pytest.raises(Invalid, match="at most 200"):
        gate.tokens.list(name="ü" * 201)


def test_tokens_are_found_by_expiry_whole_name_prefix_and_key_id(driver, gate, clock):
    made = {}
    for name, days in ("ended", 1), ("ci", 15), ("ci-2", 9), ("rotated", 30), ("circle", 90):
        made[name] = driver.token(name, lifetime=timedelta(days=days)).token
        clock.advance("1s")
    driver.rotate(made["rotated"].key_id, overlap=timedelta(days=3))
    clock.advance("2d")
    key_id = made["ci-2"].key_id
    for where, names in [
        ({"status": "expiring", "sort": "expiry"}, ["ci-2", "ci"]),
        ({"sort": "expiry"}, ["rotated", "ci-2", "ci", "rotated", "circle", "ended"]),
        ({"name": "CI", "sort": "match"}, ["ci", "circle", "ci-2"]),
        ({"name": "e", "sort": "name", "status": "active"}, ["circle", "rotated", "rotated"]),
        ({"account": "ci"}, ["ci"]),
        ({"name": key_id.swapcase()}, ["ci-2"]),
        ({"name": made["ci-2"].prefix + "…"}, ["ci-2"]),
    ]:
        assert [token.name for token in gate.tokens.list(**where)] == names, where


def test_the_audit_log_says_who_changed_one_thing(driver, gate, clock):
    driver.job()
    ada = driver.admin("Änne", can=["tokens:*"])
    key_id = driver.token().token.key_id
    driver.token("other"), driver.abroad.token()
    driver.revoke(key_id, by=ada)
    run = driver.run()
    clock.advance("1h")
    driver.cancel(run)
    for where, actions in [
        ({"target": key_id}, ["token.revoke", "token.create"]),
        ({"target": key_id, "action": "token.create"}, ["token.create"]),
        ({"target": run.id}, ["execution.cancel", "execution.start"]),
        ({"target": run.id, "action": "execution.start"}, ["execution.start"]),
        ({"action": "Token.Create"}, ["token.create"] * 2),
        ({"action": "execution", "sort": "oldest"}, ["execution.start", "execution.cancel"]),
        ({"actor": "äNNE"}, ["token.revoke"]),
        ({"actor": "nne"}, []),
    ]:
        assert [event.action for event in gate.audit.list(**where)] == actions, where
    driver.job("other")
    vic = person(driver, "vic", Role.VIEWER, ["audit:read"], jobs=["other"])
    for target, count in (run.id, 0), (key_id, 0), ("report", 0), ("other", 1):
        assert driver.read(audit.page, vic, Paging(), filters.Audit(target=target)).total == count
    abroad = driver.abroad.local_caller
    assert driver.read(audit.page, abroad, Paging(), filters.Audit(target=run.id)).total == 0


def test_devices_trusts_hooks_and_deliveries_are_found_and_sorted(gate, apply, http, clock):
    apply('[jobs.any]\ncommand = "true"\non = { hook = "beta", when = { event = "push" } }')
    claims = {"issuer": "http://127.0.0.1:1", "claims": {"sub": "me"}, "scopes": "metrics:read"}
    devices, hooks = {}, {}
    for name in "alpha", "beta", "gamma":
        clock.advance("1s")
        devices[name] = gate.devices.issue(name, jobs="any").id
        hooks[name] = gate.hooks.create(name, provider="github")
        gate.trusts.create(name, **claims)
    gate.devices.revoke(devices["gamma"]), gate.hooks.revoke("gamma"), gate.trusts.revoke("gamma")
    for part in gate.devices, gate.hooks, gate.trusts:
        for where, names in [
            ({"name": "ET"}, ["beta"]),
            ({"status": "revoked"}, ["gamma"]),
            ({"status": "active", "sort": "name"}, ["alpha", "beta"]),
            ({"status": "active", "sort": "newest"}, ["beta", "alpha"]),
        ]:
            assert [each.name for each in part.list(**where)] == names, (part, where)
    gate.devices.disable(devices["alpha"])
    for where in {"status": "disabled"}, {"name": devices["alpha"].upper(), "sort": "seen"}:
        assert ids(gate.devices.list(**where)) == [devices["alpha"]]

    for event in "push", "star":
        clock.advance("1h")
        Sender(http, hooks["beta"], clock).post({"n": event}, event=event)
    for where, events in [
        ({"outcome": "started"}, ["push"]),
        ({"event": "TAR"}, ["star"]),
        ({"since": "30m"}, ["star"]),
        ({"until": "30m"}, ["push"]),
        ({"sort": "oldest"}, ["push", "star"]),
    ]:
        assert [each.event for each in gate.hooks.deliveries("beta", **where)] == events
