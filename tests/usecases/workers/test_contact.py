"""Attempts that outlive the gate: out of contact, lost after `lost_after`, and reported late."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import Function
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.domain.workers.contact import Outage
from oncegate.ports.worker_protocol import Profile
from oncegate.usecases.access import authentication
from oncegate.usecases.upkeep import clock_steps
from oncegate.usecases.workers import attempts
from tests.support.driver import HERE, definition, report_on
from tests.support.flows import each, flow, step

pytestmark = pytest.mark.both_databases

SUCCESS = Outcome(Status.SUCCESS, exit_code=0)


def seconds(count):
    return None if count is None else timedelta(seconds=count)


def begin(driver, **rules):
    driver.job(**rules)
    driver.run()
    [running] = driver.claim(keeps_commands=True)
    return running


def lose(driver, clock):
    clock.advance("10m")
    [lost] = driver.expire()
    return lost


def report(driver, running, outcome=SUCCESS, printed=b"late", holder="worker-1", **more):
    news = report_on(running, NewOutput.of(printed), outcome, **more)
    [ack] = driver.check_in(news, holder=holder).acks
    return ack


def events(driver, running):
    return [each.event for each in driver.stored(running).events]


@pytest.mark.parametrize(
    ("gate_settings", "lease", "lost_after", "expected"),
    [
        ({}, None, None, 600),
        ({}, 5, None, 5),
        ({}, 5, 90, 90),
        ({}, None, 8, 8),
        ({"lease": "7s"}, None, None, 7),
        ({"lease": "7s", "lost_after": "1h"}, 5, None, 3600),
        ({"lost_after": "1h"}, None, 90, 90),
    ],
)
def test_worker_and_gate_count_the_same_length(driver, clock, lease, lost_after, expected):
    driver.job(lease=seconds(lease), lost_after=seconds(lost_after))
    driver.run()
    [work] = driver.check_in(free=1, keeps_commands=True).assignments
    assert (work.lease.ends_after, work.outlives_gate) == (expected, True)
    assert work.lease.renew_after <= expected / 4
    clock.advance(f"{expected - 1}s")
    assert not any(driver.expire())
    clock.advance("1s")
    assert [each.status for each in driver.expire()] == [Status.LOST]


def test_a_function_in_the_gates_process_keeps_its_lease(driver, clock):
    driver.job("sum", target=Function("sum"))
    driver.run("sum")
    driver.claim(functions={"sum"}, keeps_commands=True)
    clock.advance("30s")
    assert [each.status for each in driver.expire()] == [Status.LOST]


def test_silence_is_shown_and_holds_the_overlap_until_contact_returns(driver, clock):
    running = begin(driver, overlap=Overlap.QUEUE)
    driver.run()
    for _ in range(2):
        clock.advance("9m")
        assert (driver.expire(), driver.claim()) == ([None], [])
        assert driver.stored(running).reason.code == "out_of_contact"
        assert report(driver, running, None).lease.ends_after == 600
        assert driver.stored(running).reason is None
    assert events(driver, running) == ["running", "out_of_contact"]


def test_neither_a_new_setting_nor_the_repair_of_clocks_shortens_the_wait(driver, runtime, clock):
    running = begin(driver)
    driver.policy = replace(driver.policy, lost_after=timedelta(seconds=1))
    assert report(driver, running, None).lease.ends_after == 600
    clock.advance("30s")
    driver.expire()
    assert clock_steps.rewind(runtime.store, runtime.calendar, driver.policy) == 0
    clock.advance("569s")
    assert driver.expire() == []


def test_after_its_own_outage_the_gate_waits_one_more_lease(driver, clock):
    reporting, silent = begin(driver), begin(driver)
    clock.advance("3h")
    outage = Outage(clock.now, driver.policy.lease)
    assert not any(driver.write(attempts.expire, each.id, outage) for each in (reporting, silent))
    clock.advance("29s")
    assert report(driver, reporting).ended
    assert driver.stored(reporting).status is Status.SUCCESS
    clock.advance("1s")
    assert driver.write(attempts.expire, silent.id, outage).status is Status.LOST


def test_a_late_success_ends_an_execution_whose_retry_has_not_begun(driver, clock):
    running = begin(driver, retries=1)
    assert lose(driver, clock).status is Status.ACCEPTED
    assert not report(driver, running, holder="worker-2").ended
    assert report(driver, running, more_output=True).lease.ends_after == 0
    assert [report(driver, running, printed=b"late!").ended for _ in range(2)] == [True, True]
    clock.advance("1m")
    assert (events(driver, running), driver.claim()) == (["running", "lost", "success"], [])
    assert driver.detail(running).output == "late!"


def test_a_worker_learns_whether_a_lost_was_its_own_word_or_the_gates(driver, clock):
    own, expired = begin(driver), begin(driver)
    stopped = Outcome(Status.LOST, "Its worker shut down before it ended.")
    assert report(driver, own, stopped).ended
    lose(driver, clock)
    assert [report(driver, each, stopped).ended for each in (own, expired)] == [True, False]


def test_a_late_failure_leaves_the_retry_and_a_late_success_leaves_a_running_one(driver, clock):
    failed, succeeded = begin(driver, retries=1), begin(driver, retries=1)
    clock.advance("10m")
    driver.expire()
    assert report(driver, failed, Outcome(Status.FAILED, exit_code=3)).ended
    clock.advance("1m")
    assert len(driver.claim()) == 2
    assert report(driver, succeeded).ended
    assert events(driver, failed) == ["running", "lost", "reported_late", "running"]
    assert events(driver, succeeded) == ["running", "lost", "running", "reported_late"]
    assert driver.stored(succeeded).status is Status.RUNNING


@pytest.mark.parametrize(("status", "action"), [("SUCCESS", "succeeded"), ("FAILED", "missing")])
def test_a_final_lost_stays_and_its_success_counts_for_backfill(
    driver, gate, clock, status, action
):
    driver.job(schedule="0 0 * * *")
    since = clock.now - timedelta(hours=23, minutes=59)
    clock.advance("1m")
    gate.jobs.backfill("report", since=since)
    [running] = driver.claim(keeps_commands=True)
    lose(driver, clock)
    assert [report(driver, running, Outcome(Status(status))).ended for _ in range(2)] == [True] * 2
    stored = driver.stored(running)
    assert (stored.status, events(driver, running)[1:]) == (Status.LOST, ["lost", "reported_late"])
    assert stored.events[-1].reason == f"Its worker reported later: {status}."
    slots = gate.jobs.backfill("report", since=since, dry_run=True)
    assert [each.action for each in slots] == [action]


def test_a_resume_keeps_a_lost_step_that_succeeded(driver, gate, apply, clock):
    apply("""
        jobs.build.command = "true"
        jobs.ship.command = "true"
        [jobs.release.steps]
        build = { job = "build" }
        ship = { job = "ship", after = "build" }
    """)
    workflow = gate.trigger("release")
    [build] = driver.claim(keeps_commands=True)
    lose(driver, clock)
    report(driver, build)
    assert gate.executions.show(workflow.id).status == "FAILED"
    gate.executions.rerun(workflow.id, failed=True)
    assert [each.job_name for each in driver.claim()] == ["ship"]


def test_a_resume_keeps_a_lost_item_that_succeeded(driver, gate, apply, clock):
    apply("""
        [jobs.ship]
        command = "true"
        params.host.required = true
        [jobs.release.steps]
        ship = { job = "ship", for_each = ["a", "b"], params.host.from = "item" }
    """)
    workflow = gate.trigger("release")
    done, silent = driver.claim(keeps_commands=True)
    clock.advance("10m")
    driver.expire()
    report(driver, done)
    gate.executions.rerun(workflow.id, failed=True)
    assert [each.params for each in driver.claim()] == [silent.params]


@pytest.mark.parametrize("success", ["late", "in a rerun", None])
@pytest.mark.parametrize("edit", ["for_each removed", "for_each added", "renamed"])
def test_a_resume_after_an_edit_repeats_no_success(driver, gate, clock, edit, success):
    once, fanned = {"ship": step("ship")}, {"ship": each(["a"], "ship")}
    old, new = {
        "for_each removed": (fanned, once),
        "for_each added": (once, fanned),
        "renamed": (fanned, {"send": fanned["ship"]}),
    }[edit]
    driver.apply(definition("ship"), flow("release", old))
    workflow = driver.run("release")
    [lost] = driver.claim(keeps_commands=True)
    lose(driver, clock)
    if success == "late":
        report(driver, lost)
    elif success:
        gate.executions.rerun(lost.id)
        driver.finish(*driver.claim())
    driver.apply(flow("release", new))
    if success and old is fanned:
        with pytest.raises(Conflict, match="'ship' succeeded"):
            gate.executions.rerun(workflow.id, failed=True)
    else:
        gate.executions.rerun(workflow.id, failed=True)
    assert len(driver.claim()) == (0 if success else 1)


def test_a_revoked_workers_attempt_holds_its_overlap_until_lost_after(driver, gate, clock):
    issued = gate.devices.issue("web-1", kind="worker", labels="web", groups="default")
    driver.job(runs_on=("web",), overlap=Overlap.SKIP)
    running = driver.run()
    caller, _ = driver.read(authentication.admit_device, Secret(issued.secret), issued.id, HERE)
    driver.write(attempts.claim_next, attempts.Enrolled(caller, Profile(1)), driver.policy)
    gate.devices.revoke(issued.id)
    clock.advance("9m")
    driver.expire()
    assert (driver.stored(running).status, driver.run().status) == (Status.RUNNING, Status.SKIPPED)
    clock.advance("1m")
    assert [each.status for each in driver.expire()] == [Status.LOST]
    assert driver.run().status is Status.ACCEPTED
