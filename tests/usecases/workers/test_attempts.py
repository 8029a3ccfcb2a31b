from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.jobs.targets import Function, OnDevice
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.usecases.workers import attempts, relaying
from oncegate.usecases.workers import backlogs as queue
from tests.support.driver import WORKER, Broker, begin, report_on
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

LEASE = timedelta(seconds=30)


@pytest.fixture(autouse=True)
def job(driver):
    return driver.job()


def test_a_worker_claims_the_oldest_up_to_its_free_slots(driver, clock):
    assert driver.read(queue.seconds_until_due, WORKER) is None
    ids = [driver.run().id for _ in range(3)]
    assert (driver.read(queue.seconds_until_due, WORKER), driver.claim(free=0)) == (0, [])
    reply = driver.check_in(free=2)
    assert ([each.execution.id for each in reply.claimed], reply.now) == (ids[:2], clock.now)
    first = reply.claimed[0].execution
    assert first == driver.stored(first)
    assert (first.status, first.attempt, first.holder) == (Status.RUNNING, 1, "worker-1")
    assert (first.started_at, first.lease_ends_at) == (clock.now, clock.now + LEASE)


def test_a_worker_claims_only_what_it_can_run(driver):
    driver.job("photo", target=OnDevice())
    driver.job("sum", target=Function("sum"))
    driver.run("photo")
    function = driver.run("sum")
    assert driver.claim() == []
    assert driver.claim(functions={"sum"}, tenant="other") == []
    assert [each.id for each in driver.claim(functions={"sum"})] == [function.id]


def test_racing_workers_claim_each_execution_once(driver):
    ids = [driver.run().id for _ in range(8)]
    claims = at_once(*(partial(driver.claim, 4, holder=f"worker-{n}") for n in range(4)))
    assert sorted(each.id for claimed in claims for each in claimed) == sorted(ids)


def test_a_heartbeat_extends_the_lease(driver, clock):
    running = driver.running()
    clock.advance("29s")
    assert driver.tell(running) == replace(running, lease_ends_at=clock.now + LEASE)
    clock.advance("29s")
    assert driver.expire() == []
    assert driver.finish(running).duration == 58_000


def test_no_heartbeat_takes_a_device_past_its_timeout(driver, clock):
    driver.job(target=OnDevice(), lease=LEASE, timeout=timedelta(seconds=40))
    held = driver.write(begin, "worker-1", driver.policy, driver.run()).execution
    clock.advance("20s")
    assert driver.tell(held).lease_ends_at == clock.now + timedelta(seconds=20)
    clock.advance("20s")
    assert [each.status for each in driver.expire()] == [Status.TIMED_OUT]


def test_a_silent_workers_execution_is_lost_and_its_late_finish_changes_nothing(driver, clock):
    running = driver.running()
    assert driver.write(attempts.expire, running.id) is None
    clock.advance(LEASE)
    assert driver.finish(running) is None
    [lost] = driver.expire()
    assert (lost.status, lost.ended_at) == (Status.LOST, clock.now)
    assert driver.finish(running, printed=b"late") is None
    assert driver.write(attempts.expire, running.id) is None
    assert (driver.stored(running), driver.claim()) == (lost, [])


def test_a_retry_is_the_same_row_and_fences_the_attempt_before_it(driver, clock):
    driver.job(retries=1, backoff=timedelta(seconds=5))
    first = driver.running()
    driver.job(retries=0)
    clock.advance(LEASE)
    assert [each.status for each in driver.expire()] == [Status.ACCEPTED]
    assert (driver.read(queue.seconds_until_due, WORKER), driver.claim()) == (5, [])
    clock.advance("5s")
    [second] = driver.claim()
    assert (second.id, second.attempt) == (first.id, 2)
    assert driver.finish(first) is driver.finish(second, holder="worker-2") is None
    assert driver.finish(second, Status.FAILED).status is Status.FAILED
    assert len(driver.executions()) == 1


def test_one_lost_lease_does_not_spoil_the_rest_of_a_turn(driver):
    driver.job("backup")
    running, other, waiting = driver.running("backup"), driver.running(), driver.run()
    purged = replace(other, id="0" * 8 + other.id[8:])
    news = [report_on(each, NewOutput(), Outcome(Status.SUCCESS)) for each in (purged, running)]
    reply = driver.check_in(*news, free=1)
    assert reply.stored == {(running.id, 1): driver.stored(running)}
    assert [each.execution.id for each in reply.claimed] == [waiting.id]
    assert driver.write(attempts.expire, purged.id) is None


def test_a_finish_and_a_cancellation_at_once_leave_one_end(driver):
    running = driver.running()
    at_once(partial(driver.finish, running), partial(driver.cancel, running))
    ended = driver.stored(running)
    assert (ended.status, ended.history[-1].event) == (Status.SUCCESS, "success")


def test_a_broker_is_told_of_a_window_at_a_time_and_again_only_after_a_lease(
    driver, runtime, clock, monkeypatch
):
    monkeypatch.setattr(relaying, "WINDOW", 2)
    ids, broker = [driver.run().id for _ in range(3)], Broker()
    top_up, queue = (
        partial(relaying.top_up, runtime.store, broker, driver.policy, "worker"),
        broker.queues["worker"],
    )
    assert (top_up(), top_up(), queue) == (True, True, ids[:2])
    del queue[0]
    assert (top_up(), queue) == (True, ids[1:])
    queue.clear()
    assert (top_up(), queue, driver.read(relaying.lanes, driver.policy)) == (False, [], [])
    clock.advance("31s")
    assert (top_up(), queue) == (True, ids[:2])
