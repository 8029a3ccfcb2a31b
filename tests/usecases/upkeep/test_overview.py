"""What the overview lists, for whom, and until when."""

from datetime import timedelta

import pytest

from oncegate.adapters.sql.repositories import waiting_runs as approval_searches
from oncegate.domain.access.grants import Role
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.rules import Misfire
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import schedules
from oncegate.usecases.upkeep import attention, monitoring
from oncegate.usecases.workers import workers
from tests.support.driver import WORKER, Notifier, definition
from tests.support.people import person
from tests.support.senders import Sender

pytestmark = pytest.mark.both_databases

MINUTE = timedelta(minutes=1)
HOOK = Webhook(Secret("https://hooks.invalid/path?key=private"), "HOOK_SECRET")


def overview(driver, by=None):
    return driver.read(driver.runtime.overview, by or driver.local_caller)


def listed(driver, by=None):
    return [(each.kind, each.subject) for each in overview(driver, by).concerns]


def deliver(driver, error=None):
    for each in driver.write(deliveries.take_due, 10):
        deliveries.deliver(driver.runtime.store, Notifier(error), *each)


def test_a_job_is_failing_until_it_succeeds_or_is_disabled(driver):
    driver.job()
    assert listed(driver) == []
    driver.finish(driver.running(), Status.FAILED)
    last = driver.finish(driver.running(), Status.TIMED_OUT)
    driver.cancel(driver.run())
    [concern] = overview(driver).concerns
    assert (concern.text, concern.execution_id) == ("2 runs in a row have not succeeded.", last.id)
    driver.switch(False)
    assert listed(driver) == []
    driver.switch(True)
    assert listed(driver) == [("failing", "report")]
    driver.finish(driver.running())
    assert listed(driver) == []


def test_a_late_slot_lacks_a_worker_and_is_then_missed(driver, clock, runtime):
    driver.job(schedule="0 * * * *", misfire=Misfire.SKIP)
    clock.advance("3h30m")
    assert listed(driver) == [("no_worker", "report")]
    driver.write(schedules.fire_due, runtime.calendar)
    assert listed(driver) == [("missed", "report")]


def test_work_is_listed_until_a_worker_can_take_it(driver):
    driver.job()
    driver.run()
    assert listed(driver) == [("no_worker", "report")]
    driver.write(workers.report, WORKER, "1.0", 8)
    assert listed(driver) == []


def test_a_delivery_is_listed_until_a_try_succeeds(driver, clock):
    driver.job(notify=[HOOK])
    driver.finish(driver.running())
    deliver(driver, "It answered 500.")
    assert [(each.kind, each.text) for each in overview(driver).concerns] == [
        ("delivery", "Sending to https://hooks.invalid failed: It answered 500.")
    ]
    clock.advance("1h")
    deliver(driver)
    assert listed(driver) == []


def test_a_hook_is_listed_to_admins_while_its_latest_delivery_is_refused(driver, gate, http, clock):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    assert shop.outcome(b"{") == "refused"
    assert listed(driver) == [("hook", "shop")]
    assert listed(driver, person(driver, "oli")) == []
    clock.advance("1s")
    assert shop.outcome({}) == "unmatched"
    assert listed(driver) == []


def test_a_token_is_listed_in_its_last_week_to_those_who_may_read_tokens(driver, clock):
    token = driver.token().token
    assert listed(driver) == []
    clock.now = token.expires_at - timedelta(days=6)
    assert listed(driver, driver.admin(can=["tokens:read"])) == [("expiring", "ci")]
    assert listed(driver, driver.admin("bob")) == []
    driver.rotate(token.key_id, overlap=60 * MINUTE)
    assert listed(driver) == []


@pytest.fixture
def everything_wrong(driver, clock, runtime):
    """Each concern that a job can have, all in the group `default`."""
    driver.apply(
        definition("failing", notify=[HOOK]),
        definition("overdue", expect_success_within=MINUTE),
        definition("slow", warn_after=MINUTE, lease=60 * MINUTE),
        definition("asking", approval=Approval(("team:sre",), 60 * MINUTE)),
        definition("late", schedule="* * * * *"),
        definition("unserved", runs_on=("gpu",)),
    )
    driver.finish(driver.running("failing"), Status.FAILED)
    deliver(driver, "It answered 500.")
    slow = driver.running("slow")
    driver.run("asking")
    driver.run("unserved")
    monitoring.check_successes(runtime.store, runtime.calendar)
    clock.advance("5m")
    monitoring.check_successes(runtime.store, runtime.calendar)
    monitoring.check_slow(runtime.store)
    driver.write(workers.report, Claimant("worker-1", stuck_jobs=(slow.job_id,) * 2), "1.0", 8)


@pytest.mark.usefixtures("everything_wrong")
def test_a_grant_and_a_tenant_hide_all_other_jobs(driver):
    assert listed(driver, person(driver, "sam", groups=["default"], teams=["sre"])) == [
        ("no_worker", "unserved"),
        ("no_worker", "late"),
        ("failing", "failing"),
        ("missed", "overdue"),
        ("stuck", "slow"),
        ("slow", "slow"),
        ("approval", "asking"),
        ("delivery", "failing"),
    ]
    vic = person(driver, "vic", Role.VIEWER, jobs=["overdue", "asking"], teams=["sre"])
    assert listed(driver, vic) == [("missed", "overdue")]
    assert [track.job_name for track in overview(driver, vic).tracks] == ["asking"]
    for stranger in (
        person(driver, "oli", groups=["other"], teams=["sre"]),
        driver.abroad.local_caller,
    ):
        found = overview(driver, stranger)
        assert (found.concerns, found.tracks) == ([], [])


@pytest.mark.parametrize("few", [1, 2, 3])
def test_requests_are_found_however_many_runs_wait_for_a_time(driver, monkeypatch, few):
    monkeypatch.setattr(approval_searches, "FEW_TIMERS", few)
    driver.job(retries=1)
    driver.finish(driver.running(), Status.FAILED)
    for each, name in (driver.abroad, "theirs"), (driver, "ours"):
        each.job(name, approval=Approval(("team:sre",)))
        each.run(name)
    assert listed(driver, person(driver, "sam", groups=["default"], teams=["sre"])) == [
        ("approval", "ours")
    ]


@pytest.mark.usefixtures("everything_wrong")
def test_it_says_which_worker_to_start_or_restart(driver):
    texts = {(each.kind, each.subject): each.text for each in overview(driver).concerns}
    assert "labelled 'gpu'" in texts["no_worker", "unserved"]
    assert "the worker worker-1" in texts["stuck", "slow"]


def test_ten_of_a_kind_are_listed_and_the_rest_is_admitted(driver):
    driver.apply(*(definition(f"job-{n}") for n in range(11)))
    for n in range(11):
        assert overview(driver).cut == []
        driver.finish(driver.running(f"job-{n}"), Status.FAILED)
    found = overview(driver)
    assert (len(found.concerns), found.cut) == (10, ["failing"])


def test_the_timeline_spans_a_day_each_way_and_a_failure_outweighs_a_success(driver, clock):
    driver.job()
    driver.finish(driver.running())
    clock.advance("23h")
    for status in Status.SUCCESS, Status.FAILED, Status.SUCCESS:
        driver.finish(driver.running(), status)
    clock.advance("2h")
    driver.job(schedule="0 */12 * * *")
    [track] = overview(driver).tracks
    assert (track.past, track.upcoming) == ({-4: Status.FAILED}, [6, 30])


def test_many_failing_jobs_do_not_hide_an_older_missed_slot(driver, clock, runtime):
    driver.job(schedule="0 0 * * *", misfire=Misfire.SKIP)
    clock.advance("30h")
    driver.write(schedules.fire_due, runtime.calendar)
    clock.advance("1s")
    driver.apply(*(definition(f"job-{n}") for n in range(51)))
    for n in range(51):
        driver.finish(driver.running(f"job-{n}"), Status.FAILED)
    assert listed(driver)[10:] == [("missed", "report")]
    assert overview(driver).cut == ["failing"]


def test_a_failing_hook_is_found_among_any_number(driver, gate, http, clock):
    for n in range(101):
        gate.hooks.create(f"a{n}", provider="github")
    for n in range(11):
        assert overview(driver).cut == []
        Sender(http, gate.hooks.create(f"z{n}", provider="github"), clock).post(b"{")
    assert (len(listed(driver)), overview(driver).cut) == (10, ["hook"])
    gate.hooks.revoke("z0")
    assert overview(driver).cut == []
    assert listed(driver.abroad) == []


def test_it_admits_failed_deliveries_that_it_has_not_read(driver, monkeypatch):
    monkeypatch.setattr(attention, "DELIVERIES_READ", 4)
    driver.job(notify=[HOOK, replace(HOOK, url=Secret("https://hooks.invalid/other"))])
    for cut in [], [], ["delivery"]:
        driver.finish(driver.running())
        deliver(driver, "It answered 500.")
        assert (listed(driver), overview(driver).cut) == ([("delivery", "report")] * 2, cut)


def test_a_hooks_old_secret_is_listed_until_the_sender_has_the_new_one(driver, gate, http, clock):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    new = gate.hooks.rotate("shop", overlap="8d")
    assert listed(driver) == []
    clock.advance("2d")
    shop.outcome({"n": 1})
    [concern] = overview(driver).concerns
    assert (concern.kind, concern.about, concern.id) == ("expiring", "hook", new.id)
    assert concern.time == clock() + timedelta(days=6)
    assert listed(driver, person(driver, "oli")) == listed(driver.abroad) == []
    shop.outcome({"n": 2}, secret=new.secret)
    assert listed(driver) == []
    gate.hooks.rotate("shop", overlap="1h")
    assert listed(driver) == [("expiring", "shop")]
    clock.advance("1h")
    assert listed(driver) == []


def test_a_hook_that_refuses_a_job_names_it_until_it_starts_one(driver, gate, http, clock, apply):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    job = '[jobs.build]\ncommand = "true"\n'
    subscribed = job + 'on = [{ hook = "shop", when = { event = "push" } }]'
    apply(subscribed)
    gate.jobs.disable("build")
    assert shop.outcome({"n": 1}, event="push") == "refused"
    assert shop.outcome({"n": 2}, event="ping") == "unmatched"
    [concern] = gate.status().concerns
    assert (concern.kind, concern.subject, concern.related_job) == ("hook", "shop", "build")
    apply(job)
    assert listed(driver) == []
    apply(subscribed)
    gate.jobs.enable("build")
    assert listed(driver) == [("hook", "shop")]
    assert shop.outcome({"n": 3}, event="push") == "started"
    assert ("hook", "shop") not in listed(driver)


def test_the_timeline_draws_a_run_when_it_runs_and_not_when_it_was_asked_for(driver, gate, clock):
    driver.job()
    gate.trigger("report", delay="3h")
    [track] = overview(driver).tracks
    assert (track.past, track.waiting, track.upcoming) == ({}, False, [6])
    driver.run()
    clock.advance("2h")
    [track] = overview(driver).tracks
    assert (track.past, track.waiting, track.upcoming) == ({}, True, [2])
    driver.finish(*driver.claim())
    [track] = overview(driver).tracks
    assert (track.past, track.waiting) == ({-1: Status.SUCCESS}, False)
