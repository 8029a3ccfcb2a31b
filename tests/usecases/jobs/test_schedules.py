from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.rules import Misfire, Overlap
from oncegate.domain.runs.causes import TriggerType
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import replace
from oncegate.usecases.jobs import schedules
from oncegate.usecases.workers import workers
from tests.support.driver import WORKER, definition
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

MINUTE, EACH_MINUTE = timedelta(minutes=1), "* * * * *"
MISSED = "Missed while no scheduler was running."


@pytest.fixture
def fire(runtime):
    return partial(runtime.store.write, schedules.fire_due, runtime.calendar)


def test_a_slot_fires_when_it_comes_with_the_defaults(driver, clock, fire):
    assert driver.read(schedules.seconds_until_due) is None
    slot = driver.job(schedule=EACH_MINUTE, params=(Param("day", default="today"),)).next_fire_at
    clock.advance("59s")
    assert (driver.read(schedules.seconds_until_due), fire()) == (1, 0)
    clock.advance("3s")
    assert (fire(), fire(), driver.read(schedules.seconds_until_due)) == (1, 0, 58)
    [fired] = driver.executions()
    assert (fired.trigger_type, fired.actor) == (TriggerType.SCHEDULED, "gate:scheduler")
    assert (fired.status, fired.scheduled_for) == (Status.ACCEPTED, slot)
    assert fired.params == {"day": "today"}


def test_schedulers_at_once_fire_each_slot_once(driver, clock, fire):
    driver.apply(*(definition(name, schedule=EACH_MINUTE) for name in "abc"))
    slots = []
    for _ in range(3):
        clock.advance(MINUTE)
        slots += [(name, clock.now) for name in "abc"]
        assert sum(at_once(fire, fire, fire)) == 3
    assert sorted((e.job_name, e.scheduled_for) for e in driver.executions()) == sorted(slots)


@pytest.mark.parametrize(
    ("misfire", "record"),
    [(Misfire.SKIP, (Status.SKIPPED, MISSED)), (Misfire.RUN_ONCE, (Status.ACCEPTED, None))],
)
def test_three_hours_of_downtime_leave_one_record(driver, clock, fire, misfire, record):
    driver.job(schedule=EACH_MINUTE, misfire=misfire)
    clock.advance("3h")
    assert (fire(), fire()) == (1, 0)
    assert [(each.status, each.reason) for each in driver.executions()] == [record]
    assert driver.stored_job().next_fire_at == clock.now + MINUTE


def test_a_missed_slot_does_not_join_a_queue(driver, clock, fire):
    driver.job(schedule=EACH_MINUTE, overlap=Overlap.SKIP)
    driver.run()
    clock.advance("3h")
    fire()
    assert [event.reason for event in driver.executions()[-1].events] == [MISSED]


def test_a_one_off_fires_once(driver, clock, fire):
    driver.job(at=clock.now + MINUTE)
    clock.advance(MINUTE)
    assert (fire(), driver.read(schedules.seconds_until_due)) == (1, None)


def test_no_slot_fires_again_when_the_clock_is_set_back(driver, clock, fire):
    slot = driver.job(schedule=EACH_MINUTE).next_fire_at
    clock.advance(MINUTE)
    fire()
    clock.now -= 10 * MINUTE
    driver.switch(False)
    driver.switch(True)
    for _ in range(11):
        clock.advance(MINUTE)
        driver.write(workers.report, WORKER, "1", 8)
        fire()
    fired = sorted(each.scheduled_for for each in driver.executions())
    assert fired == [slot + n * MINUTE for n in range(-9, 2)]


def test_a_backlog_is_fired_in_batches(driver, clock, fire, monkeypatch):
    monkeypatch.setattr(schedules, "BATCH", 2)
    driver.apply(*(definition(name, schedule=EACH_MINUTE) for name in "abc"))
    clock.advance(MINUTE)
    assert [fire(), fire(), fire()] == [2, 1, 0]


def test_a_preview_lists_as_many_slots_as_there_are(runtime, clock):
    preview = partial(schedules.preview, runtime.calendar, timezone="UTC", after=clock.now)
    assert preview(EACH_MINUTE, count=1) == [clock.now + MINUTE]
    assert [slot.year for slot in preview("0 0 0 1 1 ? 2030,2031", count=10_000)] == [2030, 2031]
    with refused(Invalid, "The schedule never fires after that time."):
        preview("0 0 0 1 1 ? 2020", count=1)
    for count in (0, 10_001):
        with refused(Invalid, "The count must be from 1 to 10000."):
            preview(EACH_MINUTE, count=count)


def test_a_schedule_that_can_no_longer_be_read_stops_alone_and_says_why(driver, clock, fire):
    job = driver.job(schedule=EACH_MINUTE)
    driver.job("sound", schedule=EACH_MINUTE)
    driver.write(
        lambda tx: tx.jobs.save(replace(job, rules=replace(job.rules, timezone="Gone/Away")))
    )
    clock.advance(MINUTE)
    assert (fire(), driver.stored_job().next_fire_at) == (2, None)
    stopped, sound = sorted(driver.executions(), key=lambda each: each.job_name)
    assert (stopped.status, sound.status) == (Status.SKIPPED, Status.ACCEPTED)
    assert stopped.reason.startswith("Its schedule has stopped. ")
