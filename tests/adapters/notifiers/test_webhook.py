import base64
import hmac
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import standardwebhooks

from oncegate.adapters.notifiers import NetworkNotifier, problem
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.secret import Secret
from tests.support.receiver import DRIP, HANG, Receiver, StoredResponse

KEY = b"a key that is only for these tests"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
PAYLOAD = '{"job": "日報"}'


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


def post(receiver, event_id="evt-1", deadline=20):
    webhook = Webhook(Secret(f"{receiver.url}/hidden"), "HOOK_SECRET")
    return NetworkNotifier(deadline=deadline).send(webhook, event_id, PAYLOAD)


def send(*where, **options):
    """Why it failed, or None."""
    result = post(*where, **options)
    return None if result.delivered else result.answer


@pytest.mark.parametrize("secret", [SECRET, f" {SECRET}\r\n", SECRET.rstrip("="), SECRET[6:]])
def test_a_delivery_is_signed(monkeypatch, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    with Receiver(204) as receiver:
        assert send(receiver) is None
    (request,) = receiver.requests
    headers = dict(request.headers)
    assert standardwebhooks.Webhook(SECRET).verify(request.body, headers) == {"job": "日報"}
    digest = hmac.digest(KEY, f"evt-1.{headers['webhook-timestamp']}.{PAYLOAD}".encode(), "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


def test_a_redelivery_has_the_same_event_id(caplog):
    caplog.set_level(logging.DEBUG)
    with Receiver(502, 200) as receiver:
        assert [send(receiver), send(receiver)] == [f"{receiver.url} answered 502.", None]
    assert [request.headers["webhook-id"] for request in receiver.requests] == ["evt-1"] * 2
    assert "hidden" not in caplog.text


def test_a_receiver_that_never_answers_is_given_up_on():
    with Receiver(HANG) as receiver:
        assert send(receiver, deadline=0.2) == f"{receiver.url} did not answer within 0.2s."


def test_the_body_of_the_answer_is_not_waited_for():
    with Receiver(DRIP) as receiver:
        assert send(receiver) is None


def test_a_redirect_is_not_followed():
    with Receiver(StoredResponse(307, headers={"Location": "/other"}), 200) as receiver:
        assert "answered 307" in send(receiver)
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("secret", [None, "", "whsec_", "whsec_hidden word!", "hiddené"])
def test_nothing_is_sent_without_a_sound_secret(monkeypatch, secret):
    monkeypatch.delenv("HOOK_SECRET")
    if secret is not None:
        monkeypatch.setenv("HOOK_SECRET", secret)
    with Receiver() as receiver:
        reason = send(receiver)
    assert "HOOK_SECRET" in reason
    assert problem(Webhook(Secret(receiver.url), "HOOK_SECRET")) == reason
    assert "hidden" not in reason
    assert not receiver.requests


def test_threads_deliver_side_by_side():
    ids = [f"evt-{n}" for n in range(8)]
    with Receiver() as receiver, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda event_id: send(receiver, event_id), ids)) == [None] * 8
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == ids


def test_only_a_410_means_that_the_receiver_is_gone():
    with Receiver(404, 410) as receiver:
        assert [post(receiver).gone, post(receiver).gone] == [False, True]


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [
        ("120", 120, 120),
        ("Fri, 31 Dec 2100 23:59:59 GMT", 10**9, 10**10),
        ("soon", 0, 0),
        ("9" * 400, 0, 0),
    ],
    ids=["seconds", "date", "words", "huge"],
)
def test_retry_after_is_read(header, least, most):
    with Receiver(StoredResponse(429, headers={"Retry-After": header})) as receiver:
        result = post(receiver)
    assert "answered 429" in result.answer
    assert timedelta(seconds=least) <= result.retry_after <= timedelta(seconds=most)
