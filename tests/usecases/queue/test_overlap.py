from functools import partial

import pytest

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import schedules
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases


def claimed(driver):
    return [each.id for each in driver.claim()]


def test_by_default_executions_run_side_by_side(driver):
    driver.job()
    assert [driver.run().id, driver.run().id] == claimed(driver)


def test_skip_holds_for_manual_api_and_scheduled_starts_alike(driver, runtime, clock):
    driver.job(overlap=Overlap.SKIP, schedule="* * * * * ?")
    driver.job("backup", overlap=Overlap.SKIP)
    running = driver.running()
    driver.run()
    driver.trigger(driver.service())
    clock.advance("1s")
    driver.write(schedules.fire_due, runtime.calendar)
    ends = [(each.status, each.reason) for each in driver.executions()[1:]]
    assert ends == [(Status.SKIPPED, "An earlier execution had not ended.")] * 3
    assert [driver.run("backup").id] == claimed(driver)
    driver.finish(running)
    assert [driver.run().id] == claimed(driver)


@pytest.mark.parametrize("overlap", [Overlap.SKIP, Overlap.QUEUE])
def test_of_starts_at_once_only_one_can_run(driver, overlap):
    driver.job(overlap=overlap)
    at_once(*[driver.run] * 6)
    assert (len(driver.executions()), len(driver.claim())) == (6, 1)


def test_a_queue_runs_in_order_however_each_one_ends(driver, clock):
    driver.job(overlap=Overlap.QUEUE)
    ids = [driver.run().id for _ in range(4)]
    [first] = driver.claim()
    driver.finish(first, Status.FAILED)
    [second] = driver.claim()
    clock.advance("30s")
    driver.expire()
    third = driver.cancel(driver.executions()[2])
    assert [first.id, second.id, third.id, *claimed(driver)] == ids


def test_cancelling_one_in_the_queue_lets_no_other_jump_ahead(driver):
    driver.job(overlap=Overlap.QUEUE)
    running, second, third = driver.running(), driver.run(), driver.run()
    driver.cancel(second)
    assert claimed(driver) == []
    driver.finish(running)
    assert claimed(driver) == [third.id]


def test_a_retry_keeps_its_place(driver, clock):
    driver.job(overlap=Overlap.QUEUE, retries=1)
    running, _ = driver.running(), driver.run()
    driver.finish(running, Status.FAILED)
    assert claimed(driver) == []
    clock.advance("1s")
    assert claimed(driver) == [running.id]


def test_a_change_of_policy_strands_no_one(driver):
    driver.job()
    running = driver.running()
    driver.job(overlap=Overlap.QUEUE)
    queued = driver.run()
    driver.job()
    driver.finish(running)
    assert claimed(driver) == [queued.id]


def test_a_start_that_races_the_end_of_the_one_before_is_not_stranded(driver):
    driver.job(overlap=Overlap.QUEUE)
    running = driver.running()
    for _ in range(5):
        _, started = at_once(partial(driver.finish, running), driver.run)
        [running] = driver.claim()
        assert running.id == started.id
