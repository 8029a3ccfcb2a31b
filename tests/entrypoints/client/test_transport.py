"""The client against servers that misbehave as scripted."""

import json
import os
import ssl
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from oncegate import Client, TriggerUnconfirmed
from oncegate.adapters.certificates import self_signed
from oncegate.domain import errors
from tests.support.receiver import DRIP, DROP, HANG, Receiver, StoredResponse
from tests.support.wire import closed_port

TOKEN = f"fja_{'a' * 22}_{'b' * 43}"
EXECUTION = {
    "id": "00000000-0000-7000-8000-000000000000",
    "jobId": 1,
    "jobName": "report",
    "jobGroup": "default",
    "triggerType": "OPEN_API",
    "status": "ACCEPTED",
    "triggerTime": "2027-01-04T08:00:00Z",
    "startTime": None,
    "endTime": None,
    "duration": None,
    "retryCount": 0,
}


def envelope(status, message="ok", data=None, headers=None, **more):
    body = {"code": status, "message": message, "data": data, "timestamp": 0, **more}
    return StoredResponse(status, json.dumps(body).encode(), headers or {})


ACCEPTED = envelope(202, data=EXECUTION)


@pytest.fixture
def pauses(monkeypatch):
    """Sleeping takes no time, but moves the clock."""
    taken, monotonic = [], time.monotonic

    class Time:
        sleep = staticmethod(taken.append)
        monotonic = staticmethod(lambda: monotonic() + sum(taken))

    monkeypatch.setattr("oncegate.entrypoints.client.transport.time", Time)
    return taken


def trigger(server, **options):
    with Client(server.url, TOKEN, **options) as client:
        return client.trigger("report", params={"n": 1})


@pytest.mark.parametrize("fault", [DROP, HANG, DRIP, 408, 429, 502, 503, 504])
def test_it_sends_the_same_request_again(fault, pauses):
    with Receiver(fault, ACCEPTED) as server:
        assert trigger(server, timeout=0.3).id == EXECUTION["id"]
    assert len(server.requests) >= 2
    assert len({(each.headers["Idempotency-Key"], each.body) for each in server.requests}) == 1


def test_it_waits_as_long_as_it_is_told(pauses):
    with Receiver(StoredResponse(429, headers={"Retry-After": "42"}), ACCEPTED) as server:
        trigger(server)
    [pause] = pauses
    assert 42 <= pause < 43


def test_it_does_not_wait_for_a_limit_that_outlasts_its_patience(pauses):
    with (
        Receiver(StoredResponse(429, headers={"Retry-After": "600"})) as server,
        pytest.raises(errors.RateLimited) as raised,
    ):
        trigger(server)
    assert (raised.value.retry_after, pauses) == (600, [])


def test_it_backs_off_and_gives_up_in_time(pauses):
    with Receiver(503) as server, pytest.raises(TriggerUnconfirmed) as raised:
        trigger(server, retry_for=30)
    assert raised.value.key == server.requests[-1].headers["Idempotency-Key"]
    assert pauses[0] < 0.2 < 2 < pauses[-1] <= 5
    assert sum(pauses) < 30


def test_a_gate_that_was_never_reached_started_nothing(pauses):
    with closed_port() as port, pytest.raises(errors.Unavailable, match="Cannot connect") as raised:
        Client(f"http://127.0.0.1:{port}", TOKEN, retry_for=5).trigger("report")
    assert raised.type is errors.Unavailable
    assert pauses


@pytest.mark.parametrize(
    ("answers", "kind"),
    [
        ([envelope(401, "invalid_token")], errors.InvalidToken),
        ([DROP, envelope(401, "invalid_token")], TriggerUnconfirmed),
        ([DROP, 429], TriggerUnconfirmed),
        ([DROP, envelope(409, "job_not_triggerable")], errors.JobNotTriggerable),
        ([envelope(500, "internal_error")], TriggerUnconfirmed),
        ([StoredResponse(200, b"<html>")], TriggerUnconfirmed),
        ([StoredResponse(404, TOKEN.encode())], errors.Misconfigured),
    ],
)
def test_it_claims_to_know_the_outcome_only_when_it_does(answers, kind, pauses):
    with Receiver(*answers) as server, pytest.raises(errors.OncegateError) as raised:
        trigger(server, retry_for=5)
    assert raised.type is kind
    assert TOKEN not in str(raised.value)


def test_a_newer_gate_may_add_fields_and_codes():
    newer = envelope(202, data=EXECUTION | {"colour": "red"}, hint="new")
    with Receiver(newer, envelope(409, "job_asleep", detail="It sleeps.")) as server:
        assert trigger(server).job_name == "report"
        with pytest.raises(errors.OncegateError, match="It sleeps") as raised:
            trigger(server)
    assert raised.value.code == "job_asleep"


def test_it_follows_no_redirect():
    with (
        Receiver(ACCEPTED) as elsewhere,
        Receiver(StoredResponse(307, headers={"Location": elsewhere.url})) as server,
        pytest.raises(errors.Misconfigured, match="redirect"),
    ):
        trigger(server)
    assert elsewhere.requests == []


def test_plain_http_goes_through_no_proxy(monkeypatch):
    with Receiver(ACCEPTED) as proxy, Receiver(ACCEPTED) as server:
        for name in "http_proxy", "all_proxy":
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        trigger(server)
    assert (len(server.requests), proxy.requests) == (1, [])


@pytest.fixture
def only_proxy(monkeypatch):
    """Name one proxy in the environment, in place of any that the machine has."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda url: monkeypatch.setenv("all_proxy", url)


def test_https_to_loopback_goes_through_no_proxy(only_proxy, monkeypatch, tmp_path):
    certificate, key = self_signed(["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
    (pem := tmp_path / "both.pem").write_text(certificate + key.value)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with closed_port() as port, Receiver(ACCEPTED, tls=tls) as server:
        only_proxy(f"http://127.0.0.1:{port}")
        assert trigger(server, retry_for=0).id == EXECUTION["id"]


@pytest.mark.parametrize(
    ("scheme", "advice"), [("socks5", r"httpx2\[socks\]"), ("socks4", "http, https or socks5")]
)
def test_a_proxy_that_cannot_be_used_gets_a_plain_error(scheme, advice, only_proxy, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)  # As if it were not installed.
    only_proxy(f"{scheme}://ada:s3cret@127.0.0.1:1")
    with pytest.raises(errors.Misconfigured, match=advice) as raised:
        Client("https://gate.example", TOKEN)
    assert "s3cret" not in str(raised.value)
    Client("https://localhost", TOKEN).close()


@pytest.mark.parametrize("host", ["192.0.2.1", "127.0.0.1.example", "localhost.example", "[::2]"])
def test_plain_http_is_for_loopback(host):
    with pytest.raises(errors.TlsRequired):
        Client(f"http://{host}", TOKEN)


@pytest.mark.parametrize("url", ["http://[::1]:1/", " HTTP://LocalHost:1 ", "http://127.0.0.2:1"])
def test_loopback_has_many_spellings(url):
    with Client(url, f"{TOKEN}\r\n") as client:
        assert "http://" in repr(client)


@pytest.mark.parametrize(
    "url",
    [
        TOKEN,
        f"https://me:{TOKEN}@localhost",
        f"https://localhost/?token={TOKEN}",
        f"https://localhost:{TOKEN}",
        "https://localhost:70000",
        "ftp://localhost",
        "https://",
    ],
)
def test_a_wrong_url_is_refused_without_being_repeated(url):
    with pytest.raises(errors.Invalid, match="The URL must be like") as raised:
        Client(url, TOKEN)
    assert TOKEN not in str(raised.value)


def test_what_is_no_token_is_not_sent():
    with pytest.raises(errors.InvalidToken):
        Client("http://localhost:1", "some other\nsecret")


def test_a_wrong_ca_file_is_named(tmp_path):
    with pytest.raises(errors.Misconfigured, match=r"ca\.pem: No such file"):
        Client("https://localhost:1", TOKEN, ca_file=tmp_path / "ca.pem")
    (tmp_path / "ca.pem").write_text("nothing")
    with pytest.raises(errors.Misconfigured, match="holds no PEM certificate"):
        Client("https://localhost:1", TOKEN, ca_file=tmp_path / "ca.pem")
