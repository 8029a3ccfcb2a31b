"""The wall clock is stepped while no real time passes."""

from datetime import timedelta

import pytest

from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.upkeep.clocks import Reading
from oncegate.domain.values import replace
from oncegate.entrypoints.housekeeping.cleanup import LeaseReaper
from oncegate.usecases.access import authentication
from oncegate.usecases.jobs import schedules
from oncegate.usecases.workers import device_claims, workers
from tests.support.driver import HERE, WORKER, report_on

pytestmark = pytest.mark.both_databases

DAY, SECOND = timedelta(days=1), timedelta(seconds=1)


class Time:
    def __init__(self, runtime, clock):
        self.clock, self.seconds = clock, 0
        runtime.setup = replace(runtime.setup, monotonic=lambda: self.seconds)
        self.reaper = LeaseReaper(runtime)
        self.reaper.step()

    def step(self, length):
        self.clock.now += length
        self.reaper.step()
        self.reaper.step()

    def passes(self, seconds):
        self.seconds += seconds
        self.step(seconds * SECOND)


@pytest.fixture
def time(runtime, clock):
    return Time(runtime, clock)


@pytest.mark.parametrize(("passed", "step"), [(9, None), (15, None), (16, 2), (8, -2)])
def test_a_slow_answer_is_not_taken_for_a_step(clock, passed, step):
    earlier, later = Reading(clock.now, 0, 1), Reading(clock.now + passed * SECOND, 11, 14)
    assert later.step_since(earlier) == (step and step * SECOND)


@pytest.mark.parametrize("step", [60 * SECOND, 2 * DAY, -2 * DAY])
def test_a_lease_lasts_its_real_length_whatever_the_clock_does(driver, time, step):
    driver.job(retries=1)
    running = driver.running()
    time.step(step)
    time.passes(29)
    assert (driver.stored(running).status, driver.claim()) == (Status.RUNNING, [])
    time.passes(1)
    assert driver.stored(running).events[-1].event == "lost"


def test_a_worker_that_reports_before_the_step_is_noticed_keeps_its_attempt(driver, clock):
    driver.job()
    running = driver.running()
    clock.advance("60s")
    update = report_on(running, NewOutput(), Outcome(Status.SUCCESS))
    assert driver.check_in(update).stored == {}
    assert driver.check_in(replace(update, within_lease=True), holder="another").stored == {}
    driver.check_in(replace(update, within_lease=True))
    assert driver.stored(running).status is Status.SUCCESS


def test_a_devices_timeout_does_not_count_the_step(driver, time):
    driver.job(target=OnDevice(), timeout=60 * SECOND)
    device, secret = driver.device()
    till = driver.read(authentication.admit_device, secret, device.id, HERE)[0]
    driver.run()
    running = driver.write(device_claims.claim, till, driver.policy, key_digest("claim-0001"))
    time.passes(20)
    time.step(2 * DAY)
    time.passes(39)
    assert driver.stored(running).status is Status.RUNNING
    time.passes(1)
    assert driver.stored(running).status is Status.TIMED_OUT


def test_schedules_and_waiting_runs_resume_after_the_clock_was_fast(driver, time, clock, caplog):
    def fire():
        driver.write(schedules.fire_due, driver.runtime.calendar)

    driver.job("tick", schedule="* * * * * ?")
    nightly = driver.job("nightly", schedule="0 2 * * *").next_fire_at
    driver.job("flaky", retries=1, backoff=5 * SECOND)
    time.step(2 * DAY)
    driver.finish(driver.running("flaky"), Status.FAILED)
    accepted = driver.run("nightly")
    for _ in range(3):
        fire()
        time.passes(1)
    ahead = clock.now
    time.step(-2 * DAY)

    assert accepted.id in [each.id for each in driver.claim()]
    assert driver.stored_job("tick").next_fire_at == clock.now + SECOND
    assert driver.stored_job("nightly").next_fire_at == nightly
    time.passes(5)
    assert "flaky" in [each.job_name for each in driver.claim()]
    assert "clock_stepped" in caplog.text

    clock.now = nightly
    fire()
    clock.now = ahead - 4 * SECOND
    for _ in range(6):
        driver.write(workers.report, WORKER, "1", 8)
        fire()
        clock.advance("1s")
    ran = [each for each in driver.executions() if each.status is not Status.SKIPPED]
    slots = [(each.job_name, each.scheduled_for) for each in ran if each.scheduled_for]
    assert ("nightly", nightly) in slots
    assert sorted(slot for name, slot in slots if name == "tick") == [
        ahead + n * SECOND for n in range(-3, 2)
    ]


def test_a_worker_that_starts_after_the_step_mends_it_too(driver, runtime, clock):
    clock.now += 2 * DAY
    driver.job(schedule="* * * * *")
    running = driver.running()
    clock.now -= 2 * DAY
    Time(runtime, clock)
    assert driver.stored_job().next_fire_at == clock.now + 60 * SECOND
    assert driver.stored(running).lease_ends_at == clock.now + 30 * SECOND
