import json
import re
from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.alerts.deliveries import DeliveryStatus, SendResult, Try
from oncegate.domain.jobs.receivers import Ending, EventType, Webhook
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import receivers
from tests.support.driver import Notifier
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

HOOK = Webhook(Secret("https://hooks.invalid/path?key=private"), "HOOK_SECRET")


@pytest.fixture
def ended(driver):
    driver.job(notify=[HOOK])
    return driver.finish(driver.running())


@pytest.fixture
def take(driver):
    return partial(driver.write, deliveries.take_due, 10)


def test_the_event_tells_no_more_than_the_service_door(driver, clock):
    job = driver.job(notify=[HOOK], group="ops")
    driver.run()
    clock.advance("1s")
    [running] = driver.claim()
    clock.advance("2s")
    driver.tell(running, Outcome(Status.FAILED, "private", 3), printed=b"private")
    [delivery] = driver.detail(running).deliveries
    assert re.fullmatch("msg_[0-9a-f]{32}", delivery.id)
    assert (delivery.origin, delivery.status) == ("https://hooks.invalid", DeliveryStatus.PENDING)
    assert json.loads(delivery.payload) == {
        "type": "execution.failure",
        "timestamp": "2027-01-04T08:00:03Z",
        "data": {
            "id": running.id,
            "jobId": job.id,
            "jobName": "report",
            "jobGroup": "ops",
            "triggerType": "MANUAL",
            "status": "FAILED",
            "triggerTime": "2027-01-04T08:00:00Z",
            "startTime": "2027-01-04T08:00:01Z",
            "endTime": "2027-01-04T08:00:03Z",
            "duration": 2000,
            "retryCount": 0,
        },
    }


def test_each_webhook_hears_only_of_the_ends_that_it_asked_for(driver, take):
    hooks = [Webhook(HOOK.url, "HOOK_SECRET", frozenset({EventType(ending)})) for ending in Ending]
    driver.job(notify=hooks, overlap=Overlap.SKIP)
    for status, ending in [
        (Status.SUCCESS, Ending.SUCCESS),
        (Status.FAILED, Ending.FAILURE),
        (Status.TIMED_OUT, Ending.FAILURE),
        (Status.LOST, Ending.FAILURE),
        (Status.CANCELLED, Ending.CANCELLED),
    ]:
        driver.finish(driver.running(), status)
        assert [hook.on for _, hook in take()] == [{ending}]
    driver.running()
    driver.run()
    assert [hook.on for _, hook in take()] == [{Ending.SKIPPED}]


def test_a_failure_that_will_be_retried_is_not_announced(driver):
    driver.job(notify=[HOOK], retries=1)
    driver.finish(driver.running(), Status.FAILED)
    assert driver.read(deliveries.seconds_until_due) is None


def test_a_redelivery_is_the_same_event(driver, runtime, clock, ended, take):
    down, up = Notifier("It answered 502."), Notifier()
    assert driver.read(deliveries.seconds_until_due) == 0
    assert not deliveries.deliver(runtime.store, down, *take()[0]).delivered
    [waiting] = driver.detail(ended).deliveries
    assert (waiting.status, waiting.error) == (DeliveryStatus.PENDING, "It answered 502.")
    clock.advance("1s")
    assert (driver.read(deliveries.seconds_until_due), take()) == (1, [])
    clock.advance("1s")
    assert deliveries.deliver(runtime.store, up, *take()[0]).delivered
    assert down.sent == up.sent == [(HOOK, waiting.id, waiting.payload)]
    [done] = driver.detail(ended).deliveries
    assert (done.status, done.attempts, done.error) == (DeliveryStatus.DELIVERED, 2, None)
    assert (done.delivered_at, done.due_at) == (clock.now, None)
    assert done.tries == (
        Try(clock.now - timedelta(seconds=2), False, "It answered 502."),
        Try(clock.now, True, "It answered 200."),
    )


def test_redelivery_backs_off_for_over_a_day_and_then_shows_as_failed(
    driver, runtime, clock, ended, take
):
    pauses = []
    while taken := take():
        deliveries.deliver(runtime.store, Notifier("It answered 502."), *taken[0])
        [delivery] = driver.detail(ended).deliveries
        if delivery.due_at:
            pauses.append(delivery.due_at - clock.now)
            clock.now = delivery.due_at
    assert (delivery.status, delivery.attempts) == (DeliveryStatus.FAILED, 10)
    assert pauses == sorted(pauses)
    assert sum(pauses, timedelta()) > timedelta(days=1)


def test_a_dead_senders_event_is_taken_over_and_its_late_word_ignored(
    driver, runtime, clock, ended, take
):
    [abandoned] = take()
    assert take() == []
    clock.advance("30s")
    deliveries.deliver(runtime.store, Notifier(), *take()[0])
    deliveries.deliver(runtime.store, Notifier("It timed out."), *abandoned)
    [delivery] = driver.detail(ended).deliveries
    assert (delivery.status, delivery.error) == (DeliveryStatus.DELIVERED, None)


def test_of_senders_at_once_one_takes_it(ended, take):
    assert sorted(map(len, at_once(take, take, take))) == [0, 0, 1]


class Answering:
    def __init__(self, **result):
        self.result = SendResult(False, "It refused.", **result)

    def send(self, *_):
        return self.result


def hook(url):
    return Webhook(Secret(url), "HOOK_SECRET")


def test_a_receiver_gets_no_more_senders_than_its_budget(driver):
    driver.job("dead", notify=[hook("https://hooks.invalid/dead")] * 20)
    driver.job("alive", notify=[hook("https://hooks.invalid/alive")])
    driver.cancel(driver.run("dead"))
    sending = [each.destination for each, _ in driver.write(deliveries.take_due, 100)]
    assert len(sending) == 8
    assert driver.read(deliveries.seconds_until_due, sending) is None
    driver.cancel(driver.run("alive"))
    assert driver.read(deliveries.seconds_until_due, sending) == 0
    [(_, receiver)] = driver.write(deliveries.take_due, 100, sending)
    assert receiver == hook("https://hooks.invalid/alive")


def test_a_dead_host_with_many_receivers_leaves_senders_for_other_hosts(driver):
    dead = [hook(f"https://dead.invalid/{n}") for n in range(70)]
    driver.job(notify=[*dead, HOOK])
    driver.cancel(driver.run())
    origins = [each.first.origin for each, _ in driver.write(deliveries.take_due, 100)]
    assert sorted(origins) == ["https://dead.invalid"] * 16 + ["https://hooks.invalid"]


@pytest.mark.parametrize("pause", ["2s", "30s"], ids=["waiting", "in flight"])
def test_a_clock_that_is_set_back_delays_a_delivery_by_one_pause_at_most(
    driver, runtime, clock, ended, take, pause
):
    [taken] = take()
    if pause == "2s":
        deliveries.deliver(runtime.store, Notifier("It answered 502."), *taken)
    clock.now -= timedelta(days=3)
    assert (driver.read(deliveries.seconds_until_due), take()) == (0, [])
    clock.advance(pause)
    assert len(take()) == 1


@pytest.mark.parametrize(("asked", "given"), [(1, 2), (600, 600), (10**9, 36000)])
def test_retry_after_lengthens_a_pause_within_bounds(driver, runtime, ended, take, asked, given):
    busy = Answering(retry_after=timedelta(seconds=asked))
    deliveries.deliver(runtime.store, busy, *take()[0])
    assert driver.read(deliveries.seconds_until_due) == given


def test_a_receiver_that_is_gone_gets_nothing_until_it_accepts_a_test(driver, runtime, ended, take):
    deliveries.deliver(runtime.store, Answering(gone=True), *take()[0])
    [refused] = driver.detail(ended).deliveries
    assert (refused.status, refused.attempts) == (DeliveryStatus.FAILED, 1)

    receivers.try_job(runtime.store, Answering(gone=True), driver.local_caller, "report")
    later = driver.finish(driver.running())
    assert take() == []
    [unsent] = driver.detail(later).deliveries
    assert (unsent.status, unsent.attempts) == (DeliveryStatus.FAILED, 0)
    assert "410" in unsent.error

    receivers.try_job(runtime.store, Notifier(), driver.local_caller, "report")
    assert driver.last_event()[-1] == {"resumedReceiver": "https://hooks.invalid"}
    driver.finish(driver.running())
    assert len(take()) == 1
