"""A worker claims and finishes several executions at once, and they fare as they would alone."""

import pytest

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Outcome, Status, Wait
from oncegate.domain.runs.output import NewOutput
from tests.support.driver import report_on

pytestmark = pytest.mark.both_databases


def ending(execution, status=Status.SUCCESS):
    return report_on(execution, NewOutput.of(b""), status and Outcome(status))


def test_a_lone_job_fills_just_the_free_slots_in_order_across_its_revisions(driver):
    driver.job()
    ids = [driver.run().id for _ in range(4)]
    driver.job(retries=2)
    ids += [driver.run().id for _ in range(5)]
    assert [each.id for each in driver.claim(free=7)] == ids[:7]
    assert [each.status for each in driver.executions()].count(Status.RUNNING) == 7


def test_ends_heartbeats_and_lost_leases_share_a_check_in(driver):
    job = driver.job(retries=1)
    for _ in range(6):
        driver.run()
    done, also_done, failed, alive, lost = driver.claim(free=5)
    [foreign] = driver.claim(holder="worker-2")
    driver.finish(lost)
    updates = [ending(each) for each in (done, also_done, lost, foreign)]
    stored = driver.check_in(*updates, ending(failed, Status.FAILED), ending(alive, None)).stored
    assert {key for key, _ in stored} == {done.id, also_done.id, failed.id, alive.id}
    assert all(driver.stored(each) == each for each in stored.values())
    assert driver.stored(failed).waiting_for is Wait.RETRY
    assert driver.stored(foreign).status is driver.stored(alive).status is Status.RUNNING
    [total] = driver.read(lambda tx: tx.totals.ended("default"))
    assert (total.job_id, total.status, total.count) == (job.id, Status.SUCCESS, 3)


@pytest.mark.parametrize("jobs", ["aa", "ab"])
def test_ends_together_release_one_queued_execution_of_each_job(driver, jobs):
    for name in jobs:
        driver.job(name)
        driver.run(name)
    for name in set(jobs):
        driver.job(name, overlap=Overlap.QUEUE)
        driver.run(name), driver.run(name)
    result = driver.check_in(*map(ending, driver.claim()), free=8)
    assert sorted(each.execution.job_name for each in result.claimed) == sorted(set(jobs))


def test_ends_together_give_out_every_slot_that_they_free(gate, apply, driver):
    apply('[pools]\ndb = 5\n[jobs.report]\ncommand = "true"\npool = "db"')
    for _ in range(11):
        driver.run()
    assert len(driver.check_in(*map(ending, driver.claim(free=8)), free=8).claimed) == 5
