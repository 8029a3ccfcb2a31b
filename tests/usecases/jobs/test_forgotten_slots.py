"""Backfill refuses the slots whose success may be forgotten, and no others, on both databases."""

from datetime import timedelta

import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.instants import stamp
from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import backfills, schedules
from oncegate.usecases.upkeep import recovery, retention
from tests.support.upgrades import upgrade_from

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)


def run_slots(driver, clock, *statuses):
    """One slot an hour. With None for a status, its execution is left running."""
    slots = []
    for status in statuses:
        clock.advance("1h")
        driver.write(schedules.fire_due, driver.runtime.calendar)
        [running] = driver.claim()
        slots.append(running.scheduled_for)
        if status:
            driver.finish(running, status)
    return slots


def refused(gate, slots, job="report"):
    def is_refused(slot):
        try:
            gate.jobs.backfill(job, since=slot, until=slot, dry_run=True)
        except Invalid:
            return True
        return False

    return [is_refused(slot) for slot in slots]


def test_a_longer_retention_does_not_run_purged_successes_again(gate, driver, clock, monkeypatch):
    monkeypatch.setattr(backfills, "BATCH", 1)
    monkeypatch.setattr(retention, "BATCH", 1)
    driver.job(schedule="@hourly", retention=HOUR)
    slots = run_slots(driver, clock, Status.FAILED, Status.SUCCESS, Status.SUCCESS, Status.FAILED)
    clock.advance("90m")
    assert refused(gate, slots) == [False] * 4
    while retention.purge(driver.runtime.store, driver.runtime.blobs, driver.policy):
        pass
    driver.job(schedule="@hourly", retention=99 * HOUR)
    assert refused(gate, slots) == [False, True, True, False]
    with pytest.raises(Invalid, match=f"retention has deleted .* Start after {stamp(slots[2])}"):
        gate.jobs.backfill("report", since=slots[0])
    assert driver.executions() == []
    forced = gate.jobs.backfill("report", since=slots[0], until=slots[2], force=True)
    assert [each.action for each in forced] == ["started"] * 3
    assert refused(gate, slots) == [False] * 4


def test_a_restore_forgets_the_lost_slots_and_those_since_the_backup(gate, driver, runtime, clock):
    driver.job(schedule="@hourly")
    slots = run_slots(driver, clock, None, Status.FAILED)
    lost = driver.executions()[0]
    clock.advance("70m")  # The next slot is overdue when the backup is taken.
    taken_at = clock.now
    clock.advance("1h")
    driver.write(recovery.resume, driver.local_caller, runtime.calendar, [lost.id], taken_at)
    clock.advance("1h")
    slots += [slots[-1] + n * HOUR for n in (1, 2, 3)]
    assert refused(gate, slots) == [True, False, True, True, False]
    driver.job("applied-again", schedule="@hourly")
    assert refused(gate, slots[3:], "applied-again") == [True, False]
    gate.executions.rerun(lost.id)
    assert refused(gate, slots[:1]) == [False]


@pytest.mark.parametrize("purged", [False, True])
def test_only_a_job_that_lost_successes_has_forgotten_slots(gate, driver, runtime, clock, purged):
    driver.job(schedule="@hourly", retention=(1.5 if purged else 99) * HOUR)
    slots = run_slots(driver, clock, *[Status.SUCCESS] * 3, Status.FAILED)
    retention.purge(runtime.store, runtime.blobs, driver.policy)
    upgrade_from(runtime.store, "0015")
    assert refused(gate, [slots[0] - HOUR, *slots]) == [purged] * 3 + [False] * 2
