"""Backfills, and cancelling all that waits."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from oncegate.domain.errors import Conflict, Invalid, JobNotTriggerable
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.rules import Misfire, Overlap
from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import backfills, schedules
from oncegate.usecases.runs import waiting_runs

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, clock):
    monkeypatch.setattr(backfills, "BATCH", 2)
    monkeypatch.setattr(waiting_runs, "BATCH", 2)
    clock.now = clock.now.replace(minute=30, second=0, microsecond=0)


def actions(slots):
    return [slot.action for slot in slots]


def fire(driver):
    driver.write(schedules.fire_due, driver.runtime.calendar)


def test_it_starts_only_the_slots_that_are_neither_done_nor_under_way(gate, driver, clock):
    driver.job(schedule="@hourly", timeout=None, lease=9 * HOUR)
    clock.now -= HOUR / 2
    for status in Status.SUCCESS, Status.FAILED, None:
        clock.advance("1h")
        fire(driver)
        [running] = driver.claim()
        if status:
            driver.finish(running, status)
    clock.advance("2h")
    fire(driver)  # It records the outage as one skipped execution.
    planned = gate.jobs.backfill("report", since="4h", dry_run=True)
    assert actions(planned) == ["succeeded", "missing", "under way", "missing", "missing"]
    assert [slot.time for slot in planned] == [clock.now - n * HOUR for n in (4, 3, 2, 1, 0)]
    told = []
    done = gate.jobs.backfill("report", since="4h", progress=lambda *counts: told.append(counts))
    assert actions(done) == ["succeeded", "started", "under way", "started", "started"]
    assert told == [(2, 5), (4, 5), (5, 5)]
    assert "started" not in actions(gate.jobs.backfill("report", since="4h"))
    shown = gate.executions.show(done[1].execution_id)
    assert (shown.cause, shown.trigger_type) == ("backfill", "SCHEDULED")
    assert shown.scheduled_for == done[1].time
    assert driver.last_event()[2] == done[-1].execution_id


@pytest.mark.parametrize("overlap", [Overlap.SKIP, Overlap.QUEUE, Overlap.LATEST])
def test_slots_run_one_at_a_time_oldest_first_and_none_is_dropped(gate, driver, overlap):
    driver.job(schedule="@hourly", overlap=overlap)
    slots = gate.jobs.backfill("report", since="4h", until="1h")
    driver.run()
    ran = []
    for _ in slots:
        [running] = driver.claim()
        ran.append(driver.finish(running).scheduled_for)
    assert (len(ran), ran) == (3, [slot.time for slot in slots])


def test_approval_holds(gate, driver):
    driver.job(schedule="@hourly", approval=Approval(("ada",), HOUR))
    gate.jobs.backfill("report", since="2h")
    assert [each.waiting_for for each in driver.executions()] == ["approval"] * 2


def test_two_at_once_start_each_slot_once(gate, driver):
    driver.job(schedule="@hourly")
    together = threading.Barrier(2, timeout=60)

    def backfill(_):
        together.wait()
        return gate.jobs.backfill("report", since="12h", progress=lambda *_: together.wait())

    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(backfill, range(2))
    assert [slot.execution_id for slot in one] == [slot.execution_id for slot in other]
    assert len(driver.executions()) == actions(one + other).count("started") == 12


def test_a_scheduler_that_comes_back_does_not_repeat_a_backfilled_slot(gate, driver, clock):
    driver.job(schedule="@hourly", misfire=Misfire.RUN_ONCE)
    clock.advance("3h")
    gate.jobs.backfill("report", since="3h")
    fire(driver)
    assert [each.cause for each in driver.executions()] == ["backfill"] * 3


def test_it_stops_when_the_job_is_disabled(gate, driver):
    driver.job(schedule="@hourly")
    with pytest.raises(Conflict, match="stopped before"):
        gate.jobs.backfill("report", since="6h", progress=lambda *_: driver.switch(False))
    with pytest.raises(JobNotTriggerable):
        gate.jobs.backfill("report", since="6h")
    assert len(driver.executions()) == 2


def test_what_cannot_be_backfilled_starts_nothing(gate, driver, clock, monkeypatch):
    monkeypatch.setattr(backfills, "MAX_SLOTS", 24)
    driver.job(schedule="@hourly", retention=48 * HOUR)
    driver.job("manual")
    for job, period, cause in [
        ("manual", {"since": "1h"}, "has no schedule"),
        ("report", {"since": "25h"}, "at most 24 slots"),
        ("report", {"since": "1h", "until": "2h"}, "before it ends"),
        ("report", {"since": clock.now + HOUR}, "in the past"),
    ]:
        with pytest.raises(Invalid, match=cause):
            gate.jobs.backfill(job, **period)
    assert driver.executions() == []
    assert len(gate.jobs.backfill("report", since="2d", until="1d")) == 24


def test_cancelling_what_waits_releases_none_of_it(gate, driver, monkeypatch):
    driver.job(overlap=Overlap.QUEUE)
    driver.job("other")
    running, spared = driver.running("other"), driver.run("other")
    for _ in range(5):
        driver.run()
    gate.trigger("report", delay="1h")
    assert gate.executions.count_waiting("report") == 6
    with monkeypatch.context() as patch:
        patch.setattr(type(spared), "release", lambda *_: pytest.fail("one was released"))
        assert gate.executions.cancel_waiting("report") == 6
    assert {each.status for each in gate.executions.list(job="report")} == {Status.CANCELLED}
    assert gate.executions.cancel_waiting("other") == 1
    assert (driver.stored(running).cancelling, driver.stored(running).status) == (False, "RUNNING")


def test_a_month_of_a_diamond_shaped_workflow_ends_on_one_slot_of_one_worker(gate, apply, driver):
    apply("""
        [jobs.work]
        command = "true"
        [jobs.nightly]
        schedule = "@daily"
        steps.top = { job = "work" }
        steps.left = { job = "work", after = ["top"] }
        steps.right = { job = "work", after = ["top"] }
        steps.bottom = { job = "work", after = ["left", "right"] }
    """)
    slots, ran = gate.jobs.backfill("nightly", since="30d"), []
    while claimed := driver.claim(free=1):
        ran.append(driver.finish(*claimed).scheduled_for)
    assert (len(slots), sorted(ran)) == (30, sorted(4 * [slot.time for slot in slots]))
    assert set(actions(gate.jobs.backfill("nightly", since="30d"))) == {"succeeded"}
