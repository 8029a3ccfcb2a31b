from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.jobs.targets import Function, OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.workers import attempts, relaying
from oncegate.usecases.workers import backlogs as queue
from tests.support.races import at_once
from tests.support.stage import WORKER, Broker

pytestmark = pytest.mark.both_databases

LEASE = timedelta(seconds=30)


@pytest.fixture(autouse=True)
def job(stage):
    return stage.job()


def test_a_worker_claims_the_oldest_up_to_its_free_slots(stage, clock):
    assert stage.read(queue.seconds_until_due, WORKER) is None
    ids = [stage.run().id for _ in range(3)]
    assert (stage.read(queue.seconds_until_due, WORKER), stage.claim(free=0)) == (0, [])
    reply = stage.check_in(free=2)
    assert ([each.execution.id for each in reply.claimed], reply.now) == (ids[:2], clock.now)
    first = reply.claimed[0].execution
    assert first == stage.stored(first)
    assert (first.status, first.attempt, first.holder) == (Status.RUNNING, 1, "worker-1")
    assert (first.started_at, first.lease_ends_at) == (clock.now, clock.now + LEASE)


def test_a_worker_claims_only_what_it_can_run(stage):
    stage.job("photo", target=OnDevice())
    stage.job("sum", target=Function("sum"))
    stage.run("photo")
    function = stage.run("sum")
    assert stage.claim() == []
    assert stage.claim(functions={"sum"}, tenant="other") == []
    assert [each.id for each in stage.claim(functions={"sum"})] == [function.id]


def test_racing_workers_claim_each_execution_once(stage):
    ids = [stage.run().id for _ in range(8)]
    claims = at_once(*(partial(stage.claim, 4, holder=f"worker-{n}") for n in range(4)))
    assert sorted(each.id for claimed in claims for each in claimed) == sorted(ids)


def test_a_heartbeat_extends_the_lease(stage, clock):
    running = stage.running()
    clock.advance("29s")
    assert stage.tell(running) == replace(running, lease_ends_at=clock.now + LEASE)
    clock.advance("29s")
    assert stage.expire() == []
    assert stage.finish(running).duration == 58_000


def test_no_heartbeat_takes_a_device_past_its_timeout(stage, clock):
    stage.job(target=OnDevice(), lease=LEASE, timeout=timedelta(seconds=40))
    held = stage.write(attempts.begin, "worker-1", stage.policy, stage.run()).execution
    clock.advance("20s")
    assert stage.tell(held).lease_ends_at == clock.now + timedelta(seconds=20)
    clock.advance("20s")
    assert [each.status for each in stage.expire()] == [Status.TIMED_OUT]


def test_a_silent_workers_execution_is_lost_and_its_late_finish_changes_nothing(stage, clock):
    running = stage.running()
    assert stage.write(attempts.expire, running.id) is None
    clock.advance(LEASE)
    assert stage.finish(running) is None
    [lost] = stage.expire()
    assert (lost.status, lost.ended_at) == (Status.LOST, clock.now)
    assert stage.finish(running, printed=b"late") is None
    assert stage.write(attempts.expire, running.id) is None
    assert (stage.stored(running), stage.claim()) == (lost, [])


def test_a_retry_is_the_same_row_and_fences_the_attempt_before_it(stage, clock):
    stage.job(retries=1, backoff=timedelta(seconds=5))
    first = stage.running()
    stage.job(retries=0)
    clock.advance(LEASE)
    assert [each.status for each in stage.expire()] == [Status.ACCEPTED]
    assert (stage.read(queue.seconds_until_due, WORKER), stage.claim()) == (5, [])
    clock.advance("5s")
    [second] = stage.claim()
    assert (second.id, second.attempt) == (first.id, 2)
    assert stage.finish(first) is stage.finish(second, holder="worker-2") is None
    assert stage.finish(second, Status.FAILED).status is Status.FAILED
    assert len(stage.executions()) == 1


def test_one_lost_lease_does_not_spoil_the_rest_of_a_turn(stage):
    stage.job("backup")
    running, other, waiting = stage.running("backup"), stage.running(), stage.run()
    purged = replace(other, id="0" * 8 + other.id[8:])
    news = [
        attempts.AttemptUpdate(each, NewOutput(), Outcome(Status.SUCCESS))
        for each in (purged, running)
    ]
    reply = stage.check_in(*news, free=1)
    assert reply.stored == {(running.id, 1): stage.stored(running)}
    assert [each.execution.id for each in reply.claimed] == [waiting.id]
    assert stage.write(attempts.expire, purged.id) is None


def test_a_finish_and_a_cancellation_at_once_leave_one_end(stage):
    running = stage.running()
    at_once(partial(stage.finish, running), partial(stage.cancel, running))
    ended = stage.stored(running)
    assert (ended.status, ended.history[-1].event) == (Status.SUCCESS, "success")


def test_a_broker_is_told_of_a_window_at_a_time_and_again_only_after_a_lease(
    stage, runtime, clock, monkeypatch
):
    monkeypatch.setattr(relaying, "WINDOW", 2)
    ids, broker = [stage.run().id for _ in range(3)], Broker()
    top_up, queue = (
        partial(relaying.top_up, runtime.store, broker, stage.policy, "worker"),
        broker.queues["worker"],
    )
    assert (top_up(), top_up(), queue) == (True, True, ids[:2])
    del queue[0]
    assert (top_up(), queue) == (True, ids[1:])
    queue.clear()
    assert (top_up(), queue, stage.read(relaying.lanes, stage.policy)) == (False, [], [])
    clock.advance("31s")
    assert (top_up(), queue) == (True, ids[:2])
