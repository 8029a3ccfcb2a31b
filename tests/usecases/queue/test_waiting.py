"""An execution waits for approval, time, overlap, pool and worker, in this order."""

from datetime import timedelta

import pytest

from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status
from oncegate.usecases.runs import lifecycle, timers

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)


def waits(driver, *executions):
    return [(each := driver.stored(one)).waiting_for or each.status for one in executions]


def run_at(driver, time):
    return driver.write(
        lifecycle.start, driver.stored_job(), Start(Cause.LIBRARY, "olive", run_at=time)
    )


@pytest.fixture
def pool(driver):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 2)))


def test_one_that_waits_for_approval_holds_nothing_and_expires(driver, clock, pool):
    driver.job(approval=Approval(("ada",), HOUR), overlap=Overlap.SKIP, pool="db")
    asked = [driver.run() for _ in range(3)]
    assert (waits(driver, *asked), driver.claim()) == (["approval"] * 3, [])
    clock.advance("1h")
    assert driver.claim() == []
    assert {(each.status, each.reason) for each in driver.executions()} == {
        (Status.CANCELLED, "No one approved it in time.")
    }


def test_overlap_is_judged_when_the_time_has_come(driver, clock):
    driver.job(overlap=Overlap.SKIP, timeout=None, lease=3 * HOUR)
    soon, later = run_at(driver, clock.now + HOUR), run_at(driver, clock.now + 2 * HOUR)
    running = driver.running()
    assert waits(driver, soon, later) == ["time", "time"]
    clock.advance("1h")
    driver.write(timers.release_due)
    driver.finish(running)
    clock.advance("1h")
    driver.write(timers.release_due)
    assert waits(driver, soon, later) == [Status.SKIPPED, "worker"]


def test_latest_keeps_only_the_newest_of_those_that_never_started(driver):
    driver.job(overlap=Overlap.LATEST)
    first, second = driver.run(), driver.run()
    assert waits(driver, first, second) == [Status.SKIPPED, "worker"]
    [running] = driver.claim()
    third, fourth = driver.run(), driver.run()
    assert waits(driver, second, third, fourth) == [Status.RUNNING, Status.SKIPPED, "overlap"]
    driver.finish(running)
    assert waits(driver, fourth) == ["worker"]


def test_a_pool_is_never_over_its_size(driver, clock, pool):
    driver.job(pool="db", retries=1)
    runs = [driver.run() for _ in range(5)]
    first, _ = driver.claim()
    assert waits(driver, *runs[2:], driver.run()) == ["pool"] * 4
    driver.cancel(runs[2])
    assert driver.claim() == []
    driver.finish(first, Status.FAILED)
    assert waits(driver, first, *runs[3:]) == ["retry", "worker", "pool"]
    [third] = driver.claim()
    clock.advance("1s")
    driver.write(timers.release_due)
    assert waits(driver, first, runs[4]) == ["pool", "pool"]
    driver.finish(third)
    assert [each.id for each in driver.claim()] == [first.id]


@pytest.mark.parametrize("pool_name", [None, "db"])
def test_priority_decides_and_then_jobs_take_turns(driver, pool_name):
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    for name, priority in ("a", 0), ("b", 0), ("u", 5):
        driver.job(name, pool=pool_name, priority=priority)
    running, order = driver.running("b"), ""
    for name in "aaabbu":
        driver.run(name)
    for _ in range(6):
        driver.finish(running)
        [running] = driver.claim(free=1)
        order += running.job_name
    assert order == "uababa"


def test_only_a_worker_with_every_label_takes_it(driver):
    driver.job(runs_on=("db", "eu"))
    driver.run()
    assert driver.claim(labels=frozenset({"db"})) == []
    assert len(driver.claim(labels=frozenset({"db", "eu", "gpu"}))) == 1
