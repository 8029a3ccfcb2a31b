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
def relay(driver):
    dispatcher = celery.dispatcher(driver.runtime.settings)

    def relay():
        driver.write(timers.release_due)  # as the scheduler beside every relay does
        for lane in driver.read(relaying.lanes, driver.policy):
            relaying.top_up(driver.runtime.store, dispatcher, driver.policy, lane)

    yield relay
    dispatcher.close()


def take(broker, queue="oncegate.worker"):
    """The ids that wait in a queue, which is then empty."""
    bodies = (json.loads(message)["body"] for message in broker.client.rpop(queue, 999) or ())
    return [json.loads(base64.b64decode(body))[0][0] for body in bodies]


def claim(driver, execution_id):
    reply = driver.write(attempts.claim, Claimant("worker-1"), driver.policy, execution_id)
    return [each.execution for each in reply.claimed]


def test_an_id_is_sent_once_and_again_if_no_one_claims_it_within_a_lease(
    driver, relay, broker, clock
):
    driver.job()
    claimed, lost = driver.run().id, driver.run().id
    relay()
    clock.advance("29s")
    relay()
    assert take(broker) == [claimed, lost]
    claim(driver, claimed)
    clock.advance("1s")
    relay()
    assert take(broker) == [lost]


def test_a_backlog_waits_in_the_database_and_not_in_the_broker(
    driver, relay, broker, clock, monkeypatch
):
    monkeypatch.setattr(relaying, "WINDOW", 3)
    driver.job()
    ids = [driver.run().id for _ in range(5)]
    for _ in range(4):
        relay()
        clock.advance("1m")
    assert take(broker) == ids[:3]
    for each in ids[:3]:
        claim(driver, each)
    relay()
    assert take(broker) == ids[3:]


def test_each_lane_has_a_queue_and_only_what_a_worker_may_run_is_sent(driver, relay, broker):
    driver.job("one-at-a-time", overlap=Overlap.QUEUE)
    driver.job("function", target=Function("shop:report"))
    driver.job("device", target=OnDevice())
    first, _, function, _ = (
        driver.run(job).id for job in ("one-at-a-time", "one-at-a-time", "function", "device")
    )
    assert sorted(driver.read(relaying.lanes, driver.policy)) == [
        "function:function:default",
        "worker",
    ]
    relay()
    assert take(broker) == [first]
    assert take(broker, "oncegate.function:function:default") == [function]


def test_a_retry_is_sent_as_soon_as_it_is_due_and_no_repeat_starts_it_early(
    driver, relay, broker, clock
):
    driver.job(retries=1)
    named = driver.run().id
    relay()
    [running] = claim(driver, *take(broker))
    driver.finish(running, Status.FAILED)
    relay()
    assert take(broker) == claim(driver, named) == []
    clock.advance("1s")
    relay()
    assert [each.attempt for each in claim(driver, *take(broker))] == [2]


def test_a_message_claims_only_what_is_waiting_for_this_worker(driver):
    driver.job()
    driver.job("device", target=OnDevice())
    running, cancelled = driver.running(), driver.cancel(driver.run())
    for named in (running.id, cancelled.id, driver.run("device").id, "no such id", "\0"):
        assert claim(driver, named) == []
    assert driver.stored(running).attempt == 1


def test_a_broker_that_is_down_loses_nothing(driver, relay, broker):
    driver.job()
    named = driver.run().id
    broker.stop()
    with pytest.raises(Unavailable, match="broker") as raised:
        relay()
    assert PASSWORD not in str(raised.value)
    broker.start()
    relay()
    assert take(broker) == [named]
