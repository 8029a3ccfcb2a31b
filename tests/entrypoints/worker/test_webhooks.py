"""Completion webhooks, from a running worker to a real receiver. The clock is held."""

import base64

import pytest
import standardwebhooks

from oncegate.domain.alerts.deliveries import PAUSES
from oncegate.entrypoints import store_source
from oncegate.entrypoints.housekeeping import deliveries
from tests.support.receiver import HANG, Receiver
from tests.support.waiting import eventually
from tests.support.working import ended, working

SECRET = "whsec_" + base64.b64encode(b"a signing key for tests only").decode()


@pytest.fixture
def gate_settings():
    return {"drain": "1s", "lease": "1d"}


@pytest.fixture(autouse=True)
def worker(gate, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setattr(deliveries, "IDLE", 0.02)
    monkeypatch.setattr(store_source, "IDLE", 0.02)
    with working(gate):
        yield


@pytest.fixture
def notifying(apply):
    def notifying(receiver, command="true", more="", hook='secret_env = "HOOK_SECRET"'):
        apply(f"""
            [jobs.a]
            command = "{command}"
            notify = [{{ url = "{receiver.url}/hook?key=hush", {hook} }}]
            {more}
        """)

    return notifying


def verified(request):
    return standardwebhooks.Webhook(SECRET).verify(request.body, dict(request.headers))


def settled(gate, execution, attempts):
    """Its delivery, once that attempt's result is stored."""

    def look():
        [delivery] = gate.executions.show(execution.id).deliveries
        return (
            delivery.attempts == attempts and (delivery.error or not delivery.due_at) and delivery
        )

    return eventually(look)


def test_a_redelivery_is_signed_and_has_the_same_event_id(gate, notifying, clock):
    with Receiver(502, 200) as receiver:
        notifying(receiver, "echo private")
        done = ended(gate, gate.trigger("a"))
        failed = settled(gate, done, 1)
        assert (done.status, failed.status) == ("SUCCESS", "PENDING")
        assert "502" in failed.error
        assert "hush" not in failed.model_dump_json()
        clock.now = failed.due_at
        first, second = receiver.wait_for(2)
        eventually(lambda: gate.executions.show(done.id).deliveries[0].status == "DELIVERED")
    assert first.headers["webhook-id"] == second.headers["webhook-id"] == failed.id
    event = verified(first)
    assert event == verified(second)
    assert (event["type"], event["data"]["id"]) == ("execution.success", done.id)
    assert b"private" not in first.body


def test_a_receiver_that_never_answers_holds_nothing_up(gate, notifying):
    with Receiver(HANG, 200) as receiver:
        notifying(receiver, more='overlap = "skip"')
        first = gate.trigger("a")
        [hanging] = receiver.wait_for(1)
        assert gate.executions.show(first.id).status == "SUCCESS"
        assert settled(gate, ended(gate, gate.trigger("a")), 1).status == "DELIVERED"
        assert not hanging.over.is_set()


def test_a_timeout_is_a_failure_and_is_announced_after_the_last_retry(gate, notifying, clock):
    with Receiver() as receiver:
        command = "[ $ONCEGATE_ATTEMPT = 1 ] && exit 1; sleep 40"
        hook = 'secret_env = "HOOK_SECRET", on = ["failure"]'
        notifying(receiver, command, 'timeout = "1s"\nretries = 1', hook)
        execution = gate.trigger("a")
        retrying = eventually(lambda: (seen := gate.executions.show(execution.id)).reason and seen)
        assert (retrying.status, retrying.deliveries) == ("ACCEPTED", [])
        clock.advance("1s")
        [request] = receiver.wait_for(1)
    event = verified(request)
    assert (event["type"], event["data"]["status"]) == ("execution.failure", "TIMED_OUT")


def test_a_delivery_is_given_up_visibly(gate, notifying, clock, caplog):
    with Receiver(500) as receiver:
        notifying(receiver)
        done = ended(gate, gate.trigger("a"))

        def failures():
            return caplog.text.count("webhook_failed")

        for attempts in range(1, len(PAUSES) + 2):
            eventually(lambda: failures() == attempts)  # noqa: B023
            [delivery] = gate.executions.show(done.id).deliveries
            clock.now = delivery.due_at or clock.now
    assert (delivery.status, len(receiver.requests)) == ("FAILED", len(PAUSES) + 1)
    assert "500" in delivery.error
    assert [each.answer for each in delivery.tries] == [delivery.error] * 10


def test_without_its_secret_nothing_is_sent(gate, notifying, caplog):
    with Receiver() as receiver:
        notifying(receiver, hook='secret_env = "UNSET_SECRET"')
        delivery = settled(gate, ended(gate, gate.trigger("a")), 1)
    assert "no variable UNSET_SECRET" in delivery.error
    eventually(lambda: "no variable UNSET_SECRET" in caplog.text)
    assert receiver.requests == []


def test_a_dead_receivers_backlog_delays_no_other(gate, apply):
    with Receiver(HANG) as dead, Receiver() as alive:
        hook = '{{ url = "{}", secret_env = "HOOK_SECRET" }}'.format
        apply(f"""
            jobs.a = {{ device = true, notify = [{hook(dead.url)}] }}
            jobs.b = {{ device = true, notify = [{hook(alive.url)}] }}
        """)
        for _ in range(80):
            gate.executions.cancel(gate.trigger("a").id)
        dead.wait_for(8)
        gate.executions.cancel(gate.trigger("b").id)
        alive.wait_for(1)
        assert sum(not request.over.is_set() for request in dead.requests) <= 8
        assert len(dead.requests) < 80 - 8
