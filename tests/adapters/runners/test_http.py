import base64
import gzip
import logging
import socket
import ssl
import subprocess
import sys
import threading
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from oncegate.adapters.runners.http import MAX_ANSWER
from oncegate.domain.jobs.targets import FromEnv, Http
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from tests.support.receiver import DRIP, DROP, HANG, Receiver, StoredResponse


def http(receiver, method="POST", **headers):
    url = receiver.url.replace("//", "//user:hidden@") + "/hidden?sig=hidden%2f+"
    return Http(Secret(url), method, headers)


def test_parameters_go_as_json_with_the_execution_id(perform, monkeypatch):
    monkeypatch.setenv("KEY", "clé\n")
    with Receiver(StoredResponse(201, b"done")) as receiver:
        result = perform(http(receiver, Key=FromEnv("KEY"), Region=Secret("eu")), day="日", n=1)
    assert result == (Outcome(Status.SUCCESS), "done")
    (request,) = receiver.requests
    assert (request.method, request.json()) == ("POST", {"day": "日", "n": 1})
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Idempotency-Key"] == "e-1"
    assert request.headers["Key"].encode("latin-1").decode() == "clé"
    assert request.headers["Region"] == "eu"
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'user:hidden').decode()}"


def test_a_body_is_sent_as_written_and_the_parameters_go_in_the_query(perform):
    with Receiver() as receiver:
        perform(Http(Secret(receiver.url), body=Secret(' {"text": "日"}\n')), day="monday")
    (request,) = receiver.requests
    assert (request.path, request.body.decode()) == ("/?day=monday", ' {"text": "日"}\n')


def test_a_jobs_header_replaces_a_default_but_not_the_key(perform):
    headers = {"content-type": Secret("text/json"), "idempotency-key": Secret("fixed")}
    with Receiver() as receiver:
        perform(http(receiver, **headers))
    assert receiver.requests[0].headers.get_all("Content-Type") == ["text/json"]
    assert receiver.requests[0].headers.get_all("Idempotency-Key") == ["e-1"]


@pytest.mark.parametrize("method", ["GET", "HEAD", "DELETE"])
def test_without_a_body_parameters_follow_the_urls_own_query(perform, method):
    with Receiver() as receiver:
        perform(http(receiver, method), q="a&b c", dry=True)
    (request,) = receiver.requests
    assert (request.method, request.body) == (method, b"")
    assert request.path == "/hidden?sig=hidden%2f+&q=a%26b%20c&dry=true"


@pytest.mark.parametrize(
    ("answer", "headers", "cause"),
    [
        (500, {}, "answered 500."),
        (
            StoredResponse(302, headers={"Location": "/hidden"}),
            {},
            "302; redirects are not followed",
        ),
        (
            StoredResponse(200, b"plain", {"Content-Encoding": "gzip"}),
            {},
            "could not be decompressed",
        ),
        (DROP, {}, "cut short"),
        (200, {"Key": Secret("hidden\r\nOther: 1")}, "headers is not valid"),
        (200, {"Key": FromEnv("NEVER_SET")}, "no variable NEVER_SET"),
    ],
)
def test_a_failure_says_why_and_reveals_nothing(perform, caplog, answer, headers, cause):
    caplog.set_level(logging.DEBUG)
    with Receiver(answer) as receiver:
        outcome, printed = perform(http(receiver, **headers))
    assert outcome.status is Status.FAILED
    assert cause in outcome.reason
    assert "hidden" not in outcome.reason + printed + caplog.text
    assert len(receiver.requests) == (0 if headers else 1)


def test_the_body_of_a_refusal_is_kept(perform):
    with Receiver(StoredResponse(422, b"no such day")) as receiver:
        assert perform(http(receiver))[1] == "no such day"


def test_a_refused_connection_is_named(perform):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        outcome, _ = perform(Http(Secret(f"{url}/hidden")))
    assert outcome.reason == f"The request to {url} failed: connection refused."


def test_a_compressed_answer_is_capped_before_it_is_unpacked(perform):
    packed = gzip.compress(b"x" * (48 << 20), 1)
    with Receiver(200, StoredResponse(200, packed, {"Content-Encoding": "gzip"})) as receiver:
        perform(http(receiver))  # so that loading the library is not counted
        tracemalloc.start()
        outcome, printed = perform(http(receiver))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert outcome.status is Status.SUCCESS
    assert printed == "x" * MAX_ANSWER + "\n[oncegate: the answer was cut at 1 MiB]\n"
    assert peak < 12 << 20


@pytest.mark.parametrize("answer", [HANG, DRIP], ids=["hang", "drip"])
@pytest.mark.parametrize(
    "halt",
    [
        lambda run: run.stop(),
        lambda run: run.kill(),
        lambda run: run.allow_until(time.monotonic() + 0.05),
    ],
    ids=["stop", "kill", "deadline"],
)
def test_an_endless_request_is_interrupted(prepare, answer, halt):
    with Receiver(answer) as receiver:
        attempt = prepare(http(receiver)).start()
        (request,) = receiver.wait_for(1)
        halt(attempt.run)
        assert attempt.outcome().reason.startswith("It was stopped")
        assert request.over.wait(20)


def test_a_hung_name_lookup_does_not_hold_the_run(prepare, monkeypatch):
    asked, answered = threading.Event(), threading.Event()

    def lookup(*_, **__):
        asked.set()
        answered.wait(40)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    attempt = prepare(Http(Secret("http://slow.invalid"))).start()
    assert asked.wait(20)
    attempt.run.stop()
    assert attempt.outcome().reason == "It was stopped."
    answered.set()


def test_a_run_stopped_beforehand_sends_nothing(prepare):
    with Receiver() as receiver:
        attempt = prepare(http(receiver))
        attempt.run.stop()
        assert attempt.start().outcome().status is Status.FAILED
    assert not receiver.requests


def test_an_untrusted_certificate_is_refused(perform, untrusted_tls):
    with Receiver(tls=untrusted_tls) as receiver:
        outcome, _ = perform(http(receiver))
    assert "its certificate was refused (self" in outcome.reason
    assert not receiver.requests


def test_the_http_library_is_not_loaded_until_it_is_needed():
    code = "import sys, oncegate.adapters.runners; sys.exit('httpx2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def untrusted_tls(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    (tmp_path / "pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    return context
