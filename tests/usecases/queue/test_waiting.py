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


def waits(stage, *executions):
    return [(each := stage.stored(one)).waiting_for or each.status for one in executions]


def run_at(stage, time):
    return stage.write(
        lifecycle.start, stage.stored_job(), Start(Cause.LIBRARY, "olive", run_at=time)
    )


@pytest.fixture
def pool(stage):
    stage.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 2)))


def test_one_that_waits_for_approval_holds_nothing_and_expires(stage, clock, pool):
    stage.job(approval=Approval(("ada",), HOUR), overlap=Overlap.SKIP, pool="db")
    asked = [stage.run() for _ in range(3)]
    assert (waits(stage, *asked), stage.claim()) == (["approval"] * 3, [])
    clock.advance("1h")
    assert stage.claim() == []
    assert {(each.status, each.reason) for each in stage.executions()} == {
        (Status.CANCELLED, "No one approved it in time.")
    }


def test_overlap_is_judged_when_the_time_has_come(stage, clock):
    stage.job(overlap=Overlap.SKIP, timeout=None, lease=3 * HOUR)
    soon, later = run_at(stage, clock.now + HOUR), run_at(stage, clock.now + 2 * HOUR)
    running = stage.running()
    assert waits(stage, soon, later) == ["time", "time"]
    clock.advance("1h")
    stage.write(timers.release_due)
    stage.finish(running)
    clock.advance("1h")
    stage.write(timers.release_due)
    assert waits(stage, soon, later) == [Status.SKIPPED, "worker"]


def test_latest_keeps_only_the_newest_of_those_that_never_started(stage):
    stage.job(overlap=Overlap.LATEST)
    first, second = stage.run(), stage.run()
    assert waits(stage, first, second) == [Status.SKIPPED, "worker"]
    [running] = stage.claim()
    third, fourth = stage.run(), stage.run()
    assert waits(stage, second, third, fourth) == [Status.RUNNING, Status.SKIPPED, "overlap"]
    stage.finish(running)
    assert waits(stage, fourth) == ["worker"]


def test_a_pool_is_never_over_its_size(stage, clock, pool):
    stage.job(pool="db", retries=1)
    runs = [stage.run() for _ in range(5)]
    first, _ = stage.claim()
    assert waits(stage, *runs[2:], stage.run()) == ["pool"] * 4
    stage.cancel(runs[2])
    assert stage.claim() == []
    stage.finish(first, Status.FAILED)
    assert waits(stage, first, *runs[3:]) == ["retry", "worker", "worker"]
    [third] = stage.claim()
    clock.advance("1s")
    stage.write(timers.release_due)
    assert waits(stage, first, runs[4]) == ["pool", "pool"]
    stage.finish(third)
    assert [each.id for each in stage.claim()] == [first.id]


@pytest.mark.parametrize("pool_name", [None, "db"])
def test_priority_decides_and_then_jobs_take_turns(stage, pool_name):
    stage.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
    for name, priority in ("a", 0), ("b", 0), ("u", 5):
        stage.job(name, pool=pool_name, priority=priority)
    running, order = stage.running("b"), ""
    for name in "aaabbu":
        stage.run(name)
    for _ in range(6):
        stage.finish(running)
        [running] = stage.claim(free=1)
        order += running.job_name
    assert order == "uababa"


def test_only_a_worker_with_every_label_takes_it(stage):
    stage.job(runs_on=("db", "eu"))
    stage.run()
    assert stage.claim(labels=frozenset({"db"})) == []
    assert len(stage.claim(labels=frozenset({"db", "eu", "gpu"}))) == 1
