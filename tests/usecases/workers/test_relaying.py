"""Ids go out through a real broker, and come back as claims."""

import base64
import json

import pytest

from oncegate.domain.errors import Unavailable
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import Function, OnDevice
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.bootstrap import celery
from oncegate.usecases.runs import timers
from oncegate.usecases.workers import attempts, relaying
from tests.support.services import PASSWORD, Redis

pytestmark = pytest.mark.both_databases


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture
def gate_settings(broker):
    broker.start().client.flushall()
    return {"broker_url": broker.url}


@pytest.fixture
def relay(stage):
    dispatcher = celery.dispatcher(stage.runtime.settings)

    def relay():
        stage.write(timers.release_due)  # as the scheduler beside every relay does
        for lane in stage.read(relaying.lanes, stage.policy):
            relaying.top_up(stage.runtime.store, dispatcher, stage.policy, lane)

    yield relay
    dispatcher.close()


def take(broker, queue="oncegate.worker"):
    """The ids that wait in a queue, which is then empty."""
    bodies = (json.loads(message)["body"] for message in broker.client.rpop(queue, 999) or ())
    return [json.loads(base64.b64decode(body))[0][0] for body in bodies]


def claim(stage, execution_id):
    reply = stage.write(attempts.claim, Claimant("worker-1"), stage.policy, execution_id)
    return [each.execution for each in reply.claimed]


def test_an_id_is_sent_once_and_again_if_no_one_claims_it_within_a_lease(
    stage, relay, broker, clock
):
    stage.job()
    claimed, lost = stage.run().id, stage.run().id
    relay()
    clock.advance("29s")
    relay()
    assert take(broker) == [claimed, lost]
    claim(stage, claimed)
    clock.advance("1s")
    relay()
    assert take(broker) == [lost]


def test_a_backlog_waits_in_the_database_and_not_in_the_broker(
    stage, relay, broker, clock, monkeypatch
):
    monkeypatch.setattr(relaying, "WINDOW", 3)
    stage.job()
    ids = [stage.run().id for _ in range(5)]
    for _ in range(4):
        relay()
        clock.advance("1m")
    assert take(broker) == ids[:3]
    for each in ids[:3]:
        claim(stage, each)
    relay()
    assert take(broker) == ids[3:]


def test_each_lane_has_a_queue_and_only_what_a_worker_may_run_is_sent(stage, relay, broker):
    stage.job("one-at-a-time", overlap=Overlap.QUEUE)
    stage.job("function", target=Function("shop:report"))
    stage.job("device", target=OnDevice())
    first, _, function, _ = (
        stage.run(job).id for job in ("one-at-a-time", "one-at-a-time", "function", "device")
    )
    assert sorted(stage.read(relaying.lanes, stage.policy)) == [
        "function:function:default",
        "worker",
    ]
    relay()
    assert take(broker) == [first]
    assert take(broker, "oncegate.function:function:default") == [function]


def test_a_retry_is_sent_as_soon_as_it_is_due_and_no_repeat_starts_it_early(
    stage, relay, broker, clock
):
    stage.job(retries=1)
    named = stage.run().id
    relay()
    [running] = claim(stage, *take(broker))
    stage.finish(running, Status.FAILED)
    relay()
    assert take(broker) == claim(stage, named) == []
    clock.advance("1s")
    relay()
    assert [each.attempt for each in claim(stage, *take(broker))] == [2]


def test_a_message_claims_only_what_is_waiting_for_this_worker(stage):
    stage.job()
    stage.job("device", target=OnDevice())
    running, cancelled = stage.running(), stage.cancel(stage.run())
    for named in (running.id, cancelled.id, stage.run("device").id, "no such id", "\0"):
        assert claim(stage, named) == []
    assert stage.stored(running).attempt == 1


def test_a_broker_that_is_down_loses_nothing(stage, relay, broker):
    stage.job()
    named = stage.run().id
    broker.stop()
    with pytest.raises(Unavailable, match="broker") as raised:
        relay()
    assert PASSWORD not in str(raised.value)
    broker.start()
    relay()
    assert take(broker) == [named]
