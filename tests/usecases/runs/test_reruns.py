"""What a rerun keeps of its original, and how long a key lives, on both databases."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import schedules
from oncegate.usecases.runs import approvals
from oncegate.usecases.upkeep import retention
from tests.support.driver import definition
from tests.support.flows import flow, step, steps_of, work
from tests.support.upgrades import upgrade_from

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)


def fire(driver, clock):
    clock.advance("1h")
    driver.write(schedules.fire_due, driver.runtime.calendar)
    return clock.now


def state(gate, job, slot):
    [found] = gate.jobs.backfill(job, since=slot, until=slot, dry_run=True)
    return found.action, found.execution_id


def test_a_rerun_of_a_rerun_fills_the_originals_slot(gate, driver, clock):
    job = driver.job(schedule="@hourly")
    slot = fire(driver, clock)
    latest = driver.finish(*driver.claim(), Status.FAILED)
    for status, action in (Status.FAILED, "missing"), (Status.SUCCESS, "succeeded"):
        clock.advance("10m")
        earlier, latest = latest, gate.executions.rerun(latest.id)
        assert (latest.scheduled_for, latest.trigger_type) == (slot, "MANUAL")
        assert (latest.rerun_of, gate.executions.show(earlier.id).reruns) == (
            earlier.id,
            [latest.id],
        )
        assert state(gate, job.name, slot) == ("under way", latest.id)
        driver.finish(*driver.claim(), status)
        assert state(gate, job.name, slot)[0] == action


def test_the_rerun_of_a_missed_slot_counts_as_fired(gate, driver, clock):
    job = driver.job(schedule="@hourly")
    clock.advance("150m")
    driver.write(schedules.fire_due, driver.runtime.calendar)
    missed = driver.executions()[0]

    def has_fired():
        return driver.read(lambda tx: tx.executions.has_fired(job.id, missed.scheduled_for))

    assert (missed.status, has_fired()) == (Status.SKIPPED, False)
    gate.executions.rerun(missed.id)
    assert has_fired()


@pytest.mark.parametrize("failed", [False, True])
def test_a_workflows_rerun_gives_the_slot_to_every_level(gate, driver, clock, failed):
    inner = flow("inner", {"x": step(), "y": step(after="x")})
    driver.apply(definition("task"), inner, flow("flow", {"in": step("inner")}, schedule="@hourly"))
    slot = fire(driver, clock)
    work(driver, failing={"y"})
    clock.advance("10m")
    again = gate.executions.rerun(driver.executions()[0].id, failed=failed)
    work(driver)
    assert [each.scheduled_for for each in driver.executions()] == [slot] * 8
    assert state(gate, "flow", slot) == ("succeeded", again.id)


def test_a_steps_rerun_carries_the_slot_but_fills_none_of_its_own_jobs(gate, driver, clock):
    driver.apply(definition("task"), flow("flow", {"x": step()}, schedule="@hourly"))
    slot = fire(driver, clock)
    work(driver, failing={"x"})
    driver.job("task", schedule="@hourly")
    latest = steps_of(driver, driver.executions()[0])["x"]
    for _ in range(2):
        latest = gate.executions.rerun(latest.id)
        assert driver.finish(*driver.claim()).scheduled_for == slot
    assert state(gate, "task", slot) == state(gate, "flow", slot) == ("missing", None)


def test_a_key_lives_for_its_ttl_after_the_execution_has_ended(driver, runtime, clock):
    driver.job(approval=Approval(("ada",), 99 * HOUR), retention=HOUR)
    ci = driver.service()
    first = driver.trigger(ci).execution
    clock.advance("30h")
    driver.write(approvals.decide, driver.admin(), first.id, Verdict.APPROVE, "")
    driver.finish(*driver.claim())
    clock.advance("1439m")
    retention.purge(runtime.store, runtime.blobs, driver.policy)
    polled = driver.trigger(ci)
    assert (polled.replayed, polled.execution.id) == (True, first.id)
    clock.advance("1m")
    assert not driver.trigger(ci).replayed


def test_resumes_from_before_the_upgrade_form_a_line(gate, driver, runtime):
    steps = {"a": step(), "b": step(after="a"), "c": step(after="b")}
    driver.apply(definition("task"), flow("flow", steps))
    line = [driver.run("flow")]
    for failing in "bc":
        work(driver, failing={failing})
        line.append(gate.executions.rerun(line[-1].id, failed=True))
    work(driver)
    upgrade_from(runtime.store, "0015")
    for earlier in line[:2]:
        with pytest.raises(Conflict, match=line[2].id):
            gate.executions.rerun(earlier.id, failed=True)
    assert gate.executions.show(line[1].id).rerun_of == line[0].id
