"""What the overview lists, for whom, and until when."""

from dataclasses import replace
from datetime import timedelta

import pytest

from oncegate.adapters.sql.repositories import approvals as approval_searches
from oncegate.domain.access.roles import Role
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.rules import Misfire
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import schedules
from oncegate.usecases.upkeep import attention, monitoring
from oncegate.usecases.workers import workers
from tests.support.people import person
from tests.support.senders import Sender
from tests.support.stage import WORKER, Notifier, definition

pytestmark = pytest.mark.both_databases

MINUTE = timedelta(minutes=1)
HOOK = Webhook(Secret("https://hooks.invalid/path?key=private"), "HOOK_SECRET")


def overview(stage, by=None):
    return stage.read(stage.runtime.overview, by or stage.local_caller)


def listed(stage, by=None):
    return [(each.kind, each.subject) for each in overview(stage, by).concerns]


def deliver(stage, error=None):
    for each in stage.write(deliveries.take_due, 10):
        deliveries.deliver(stage.runtime.store, Notifier(error), *each)


def test_a_job_is_failing_until_it_succeeds_or_is_disabled(stage):
    stage.job()
    assert listed(stage) == []
    stage.finish(stage.running(), Status.FAILED)
    last = stage.finish(stage.running(), Status.TIMED_OUT)
    stage.cancel(stage.run())
    [concern] = overview(stage).concerns
    assert (concern.text, concern.execution_id) == ("2 runs in a row have not succeeded.", last.id)
    stage.switch(False)
    assert listed(stage) == []
    stage.switch(True)
    assert listed(stage) == [("failing", "report")]
    stage.finish(stage.running())
    assert listed(stage) == []


def test_a_late_slot_lacks_a_worker_and_is_then_missed(stage, clock, runtime):
    stage.job(schedule="0 * * * *", misfire=Misfire.SKIP)
    clock.advance("3h30m")
    assert listed(stage) == [("no_worker", "report")]
    stage.write(schedules.fire_due, runtime.calendar)
    assert listed(stage) == [("missed", "report")]


def test_work_is_listed_until_a_worker_can_take_it(stage):
    stage.job()
    stage.run()
    assert listed(stage) == [("no_worker", "report")]
    stage.write(workers.report, WORKER, "1.0", 8)
    assert listed(stage) == []


def test_a_delivery_is_listed_until_a_try_succeeds(stage, clock):
    stage.job(notify=[HOOK])
    stage.finish(stage.running())
    deliver(stage, "It answered 500.")
    assert [(each.kind, each.text) for each in overview(stage).concerns] == [
        ("delivery", "Sending to https://hooks.invalid failed: It answered 500.")
    ]
    clock.advance("1h")
    deliver(stage)
    assert listed(stage) == []


def test_a_hook_is_listed_to_admins_while_its_latest_delivery_is_refused(stage, gate, http, clock):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    assert shop.outcome(b"{") == "refused"
    assert listed(stage) == [("hook", "shop")]
    assert listed(stage, person(stage, "oli")) == []
    clock.advance("1s")
    assert shop.outcome({}) == "unmatched"
    assert listed(stage) == []


def test_a_token_is_listed_in_its_last_week_to_those_who_may_read_tokens(stage, clock):
    token = stage.token().token
    assert listed(stage) == []
    clock.now = token.expires_at - timedelta(days=6)
    assert listed(stage, stage.admin(can=["tokens:read"])) == [("expiring", "ci")]
    assert listed(stage, stage.admin("bob")) == []
    stage.rotate(token.key_id, overlap=60 * MINUTE)
    assert listed(stage) == []


@pytest.fixture
def everything_wrong(stage, clock, runtime):
    """Each concern that a job can have, all in the group `default`."""
    stage.apply(
        definition("failing", notify=[HOOK]),
        definition("overdue", expect_success_within=MINUTE),
        definition("slow", warn_after=MINUTE, lease=60 * MINUTE),
        definition("asking", approval=Approval(("team:sre",), 60 * MINUTE)),
        definition("late", schedule="* * * * *"),
        definition("unserved", runs_on=("gpu",)),
    )
    stage.finish(stage.running("failing"), Status.FAILED)
    deliver(stage, "It answered 500.")
    slow = stage.running("slow")
    stage.run("asking")
    stage.run("unserved")
    monitoring.check_successes(runtime.store)
    clock.advance("5m")
    monitoring.check_successes(runtime.store)
    monitoring.check_slow(runtime.store)
    stage.write(workers.report, Claimant("worker-1", stuck_jobs=(slow.job_id,) * 2), "1.0", 8)


@pytest.mark.usefixtures("everything_wrong")
def test_a_grant_and_a_tenant_hide_all_other_jobs(stage):
    assert listed(stage, person(stage, "sam", groups=["default"], teams=["sre"])) == [
        ("no_worker", "unserved"),
        ("no_worker", "late"),
        ("failing", "failing"),
        ("missed", "overdue"),
        ("stuck", "slow"),
        ("slow", "slow"),
        ("approval", "asking"),
        ("delivery", "failing"),
    ]
    vic = person(stage, "vic", Role.VIEWER, jobs=["overdue", "asking"], teams=["sre"])
    assert listed(stage, vic) == [("missed", "overdue")]
    assert [track.job_name for track in overview(stage, vic).tracks] == ["asking"]
    for stranger in (
        person(stage, "oli", groups=["other"], teams=["sre"]),
        stage.abroad.local_caller,
    ):
        found = overview(stage, stranger)
        assert (found.concerns, found.tracks) == ([], [])


@pytest.mark.parametrize("few", [1, 2, 3])
def test_requests_are_found_however_many_runs_wait_for_a_time(stage, monkeypatch, few):
    monkeypatch.setattr(approval_searches, "FEW_TIMERS", few)
    stage.job(retries=1)
    stage.finish(stage.running(), Status.FAILED)
    for each, name in (stage.abroad, "theirs"), (stage, "ours"):
        each.job(name, approval=Approval(("team:sre",)))
        each.run(name)
    assert listed(stage, person(stage, "sam", groups=["default"], teams=["sre"])) == [
        ("approval", "ours")
    ]


@pytest.mark.usefixtures("everything_wrong")
def test_it_says_which_worker_to_start_or_restart(stage):
    texts = {(each.kind, each.subject): each.text for each in overview(stage).concerns}
    assert "labelled 'gpu'" in texts["no_worker", "unserved"]
    assert "the worker worker-1" in texts["stuck", "slow"]


def test_ten_of_a_kind_are_listed_and_the_rest_is_admitted(stage):
    stage.apply(*(definition(f"job-{n}") for n in range(11)))
    for n in range(11):
        assert overview(stage).cut == []
        stage.finish(stage.running(f"job-{n}"), Status.FAILED)
    found = overview(stage)
    assert (len(found.concerns), found.cut) == (10, ["failing"])


def test_the_timeline_spans_a_day_each_way_and_a_failure_outweighs_a_success(stage, clock):
    stage.job()
    stage.finish(stage.running())
    clock.advance("23h")
    for status in Status.SUCCESS, Status.FAILED, Status.SUCCESS:
        stage.finish(stage.running(), status)
    clock.advance("2h")
    stage.job(schedule="0 */12 * * *")
    [track] = overview(stage).tracks
    assert (track.past, track.upcoming) == ({-4: Status.FAILED}, [6, 30])


def test_many_failing_jobs_do_not_hide_an_older_missed_slot(stage, clock, runtime):
    stage.job(schedule="0 0 * * *", misfire=Misfire.SKIP)
    clock.advance("30h")
    stage.write(schedules.fire_due, runtime.calendar)
    clock.advance("1s")
    stage.apply(*(definition(f"job-{n}") for n in range(51)))
    for n in range(51):
        stage.finish(stage.running(f"job-{n}"), Status.FAILED)
    assert listed(stage)[10:] == [("missed", "report")]
    assert overview(stage).cut == ["failing"]


def test_a_failing_hook_is_found_among_any_number(stage, gate, http, clock):
    for n in range(101):
        gate.hooks.create(f"a{n}", provider="github")
    for n in range(11):
        assert overview(stage).cut == []
        Sender(http, gate.hooks.create(f"z{n}", provider="github"), clock).post(b"{")
    assert (len(listed(stage)), overview(stage).cut) == (10, ["hook"])
    gate.hooks.revoke("z0")
    assert overview(stage).cut == []
    assert listed(stage.abroad) == []


def test_it_admits_failed_deliveries_that_it_has_not_read(stage, monkeypatch):
    monkeypatch.setattr(attention, "DELIVERIES_READ", 4)
    stage.job(notify=[HOOK, replace(HOOK, url=Secret("https://hooks.invalid/other"))])
    for cut in [], [], ["delivery"]:
        stage.finish(stage.running())
        deliver(stage, "It answered 500.")
        assert (listed(stage), overview(stage).cut) == ([("delivery", "report")] * 2, cut)


def test_a_hooks_old_secret_is_listed_until_the_sender_has_the_new_one(stage, gate, http, clock):
    shop = Sender(http, gate.hooks.create("shop", provider="github"), clock)
    new = gate.hooks.rotate("shop", overlap="8d")
    assert listed(stage) == []
    clock.advance("2d")
    shop.outcome({"n": 1})
    [concern] = overview(stage).concerns
    assert (concern.kind, concern.about, concern.id) == ("expiring", "hook", new.id)
    assert concern.time == clock() + timedelta(days=6)
    assert listed(stage, person(stage, "oli")) == listed(stage.abroad) == []
    shop.outcome({"n": 2}, secret=new.secret)
    assert listed(stage) == []
    gate.hooks.rotate("shop", overlap="1h")
    assert listed(stage) == [("expiring", "shop")]
    clock.advance("1h")
    assert listed(stage) == []
