from functools import partial

import pytest

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import schedules
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases


def claimed(stage):
    return [each.id for each in stage.claim()]


def test_by_default_executions_run_side_by_side(stage):
    stage.job()
    assert [stage.run().id, stage.run().id] == claimed(stage)


def test_skip_holds_for_manual_api_and_scheduled_starts_alike(stage, runtime, clock):
    stage.job(overlap=Overlap.SKIP, schedule="* * * * * ?")
    stage.job("backup", overlap=Overlap.SKIP)
    running = stage.running()
    stage.run()
    stage.trigger(stage.service())
    clock.advance("1s")
    stage.write(schedules.fire_due, runtime.calendar)
    ends = [(each.status, each.reason) for each in stage.executions()[1:]]
    assert ends == [(Status.SKIPPED, "An earlier execution had not ended.")] * 3
    assert [stage.run("backup").id] == claimed(stage)
    stage.finish(running)
    assert [stage.run().id] == claimed(stage)


@pytest.mark.parametrize("overlap", [Overlap.SKIP, Overlap.QUEUE])
def test_of_starts_at_once_only_one_can_run(stage, overlap):
    stage.job(overlap=overlap)
    at_once(*[stage.run] * 6)
    assert (len(stage.executions()), len(stage.claim())) == (6, 1)


def test_a_queue_runs_in_order_however_each_one_ends(stage, clock):
    stage.job(overlap=Overlap.QUEUE)
    ids = [stage.run().id for _ in range(4)]
    [first] = stage.claim()
    stage.finish(first, Status.FAILED)
    [second] = stage.claim()
    clock.advance("30s")
    stage.expire()
    third = stage.cancel(stage.executions()[2])
    assert [first.id, second.id, third.id, *claimed(stage)] == ids


def test_cancelling_one_in_the_queue_lets_no_other_jump_ahead(stage):
    stage.job(overlap=Overlap.QUEUE)
    running, second, third = stage.running(), stage.run(), stage.run()
    stage.cancel(second)
    assert claimed(stage) == []
    stage.finish(running)
    assert claimed(stage) == [third.id]


def test_a_retry_keeps_its_place(stage, clock):
    stage.job(overlap=Overlap.QUEUE, retries=1)
    running, _ = stage.running(), stage.run()
    stage.finish(running, Status.FAILED)
    assert claimed(stage) == []
    clock.advance("1s")
    assert claimed(stage) == [running.id]


def test_a_change_of_policy_strands_no_one(stage):
    stage.job()
    running = stage.running()
    stage.job(overlap=Overlap.QUEUE)
    queued = stage.run()
    stage.job()
    stage.finish(running)
    assert claimed(stage) == [queued.id]


def test_a_start_that_races_the_end_of_the_one_before_is_not_stranded(stage):
    stage.job(overlap=Overlap.QUEUE)
    running = stage.running()
    for _ in range(5):
        _, started = at_once(partial(stage.finish, running), stage.run)
        [running] = stage.claim()
        assert running.id == started.id
