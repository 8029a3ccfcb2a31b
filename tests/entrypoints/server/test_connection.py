import json
import re
import socket
import ssl
import threading
from contextlib import suppress
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
from starlette.responses import Response

from oncegate.entrypoints.server import http_server, listeners
from oncegate.entrypoints.server.connection import MAX_HEAD, MAX_PIPELINED
from tests.support.nginx import certify
from tests.support.waiting import eventually

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: gate\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def tls():
    return None


@pytest.fixture
def server(gate, tls):
    """The real server, which runs in a thread."""
    stop = SimpleNamespace(asked=False)
    with listeners.on_port("127.0.0.1", 0, tls) as listener:
        server = http_server.HttpServer(gate._runtime, listener, stop)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        yield server
        stop.asked = True
        thread.join(30)


@pytest.fixture
def wire(server):
    address = server._listener.sockets[0].getsockname()
    with socket.create_connection(address, timeout=30) as connection:
        yield connection


@pytest.fixture
def large(monkeypatch):
    """Every answer is more than the sockets can hold."""
    monkeypatch.setattr(http_server, "Application", lambda runtime: Response(bytes(32 * 2**20)))


@pytest.fixture
def hurried(monkeypatch):
    """Ten seconds pass in one."""
    monkeypatch.setattr(http_server, "TICKS_A_SECOND", 1)


@pytest.fixture
def trigger(gate, apply):
    """A trigger's head, short of its last lines."""
    apply('[jobs.report]\ncommand = "true"\nparams.day = { default = "today" }')
    token = gate.tokens.create("ci", scopes="jobs:trigger", jobs="report").token
    return (
        "POST /openapi/v1/jobs/report/executions HTTP/1.1\r\nHost: gate\r\n"
        f"Authorization: Bearer {token}\r\nIdempotency-Key: order-0001\r\n"
        "Content-Type: application/json\r\n"
    ).encode()


def answer(wire):
    response = HTTPResponse(wire)
    response.begin()
    body = json.loads(response.read())
    assert body["code"] == response.status
    assert response.getheader("X-Request-Id")
    assert response.getheader("Server") is None
    return response.status, body["message"]


def head_of(size):
    return HEALTH + b"X: ".ljust(size - len(HEALTH) - 4, b"x") + b"\r\n\r\n"


def test_each_request_may_have_a_head_of_exactly_the_limit(wire):
    for _ in range(3):
        wire.sendall(head_of(MAX_HEAD))
        assert answer(wire) == (200, "ok")
    wire.sendall(head_of(MAX_HEAD + 1))
    assert answer(wire) == (431, "headers_too_large")
    assert wire.recv(1) == b""


@pytest.mark.parametrize(
    "sent",
    [head_of(4_000_000), HEALTH + b"a: b\r\n" * 20_000, b"GET /" + b"a" * MAX_HEAD],
    ids=["one header", "many headers", "the path"],
)
def test_a_large_head_is_answered_even_while_it_is_being_sent(wire, sent):
    wire.sendall(sent)
    assert answer(wire) == (431, "headers_too_large")


def test_a_large_body_is_not_taken_for_a_head(wire):
    wire.sendall(HEALTH + b"Content-Length: 300000\r\n\r\n" + b"x" * 300_000)
    assert answer(wire) == (200, "ok")
    wire.sendall(HEALTH + b"\r\n")
    assert answer(wire) == (200, "ok")


@pytest.mark.parametrize(
    "sent",
    [
        b"hello\r\n\r\n",
        b"GET /caf\xe9 HTTP/1.1\r\n\r\n",
        b"OPTIONS * HTTP/1.1\r\n\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        HEALTH + b"Content-Length: 1\r\n" + CHUNKED,
    ],
)
def test_malformed_http_is_answered_in_the_envelope(wire, sent):
    wire.sendall(sent)
    assert answer(wire) == (400, "invalid_request")
    assert wire.recv(1) == b""


def hsts_of_refusal(wire, headers):
    wire.sendall(b"GET /healthz HTTP/1.1\r\n" + headers + b"A: b\r\nnot a header\r\n\r\n")
    response = HTTPResponse(wire)
    response.begin()
    assert response.status == 400
    return response.getheader("Strict-Transport-Security")


@pytest.mark.parametrize(
    ("gate_settings", "hsts"),
    [({}, None), ({"public_url": "https://gate.example"}, "max-age=31536000")],
)
def test_malformed_http_behind_a_tls_proxy_is_answered_with_hsts(wire, hsts):
    assert hsts_of_refusal(wire, b"") == hsts


class TestUnderTls:
    @pytest.fixture
    def tls(self, tmp_path):
        certify(tmp_path)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
        return context

    def test_malformed_http_has_hsts_unless_the_host_may_be_localhost(self, server, tmp_path):
        client = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        address = server._listener.sockets[0].getsockname()
        for headers, hsts in [
            (b"Host: gate.example\r\n", "max-age=31536000"),
            (b"Host: localhost:8443\r\n", None),
            (b"", None),
        ]:
            plain = socket.create_connection(address, timeout=30)
            with client.wrap_socket(plain, server_hostname="127.0.0.1") as wire:
                assert hsts_of_refusal(wire, headers) == hsts


@pytest.mark.parametrize(
    ("rest", "status"),
    [(b"not a size\r\n", 400), (b"0\r\nX: " + b"x" * 3 * MAX_HEAD, 431)],
    ids=["a broken chunk", "an endless trailer"],
)
def test_a_broken_body_starts_nothing(wire, trigger, gate, rest, status):
    wire.sendall(trigger + CHUNKED + b"2\r\n{}\r\n" + rest)
    assert answer(wire)[0] == status
    assert wire.recv(1) == b""
    assert gate.executions.list() == []


def test_rubbish_after_a_request_does_not_cost_it_its_answer(wire, trigger):
    wire.sendall(trigger + b"\r\nrubbish\r\n\r\n")
    assert answer(wire) == (202, "ok")


def test_a_trailer_is_not_a_header(wire, trigger):
    key = b"Idempotency-Key: order-0001\r\n"
    wire.sendall(trigger.replace(key, b"") + CHUNKED + b"0\r\n" + key + b"\r\n")
    assert answer(wire) == (400, "invalid_idempotency_key")


@pytest.mark.parametrize("offer", [b"h2c", b"websocket"])
def test_an_offer_to_upgrade_is_ignored_and_the_body_kept(wire, trigger, gate, offer):
    body = b'{"params": {"day": "friday"}}'
    lines = b"Connection: Upgrade\r\nUpgrade: %s\r\nContent-Length: %d\r\n\r\n" % (offer, len(body))
    for status in 202, 200:
        wire.sendall(trigger + lines + body)
        assert answer(wire) == (status, "ok")
    assert [each.params for each in gate.executions.list()] == [{"day": "friday"}]


def test_a_body_that_was_refused_unread_cannot_hold_the_connection(hurried, wire):
    wire.sendall(b"POST /openapi/v1/jobs/a/executions HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n")
    assert answer(wire) == (401, "invalid_token")

    def hung_up():
        with suppress(ConnectionError):
            wire.sendall(b"x")
            return False
        return True

    assert eventually(hung_up)


def test_an_idle_connection_is_closed_without_a_word(hurried, wire):
    wire.sendall(HEALTH + b"\r\n")
    assert answer(wire) == (200, "ok")
    assert wire.recv(1) == b""


def test_a_held_request_is_not_taken_for_a_slow_one(trigger, hurried, wire):
    wire.sendall(trigger.replace(b"executions", b"executions?wait=2") + b"\r\n")
    assert answer(wire) == (202, "ok")


def test_requests_sent_far_ahead_of_their_answers_are_not_queued(wire):
    wire.sendall((HEALTH + b"\r\n") * 199 + HEALTH + b"Connection: close\r\n\r\n")
    with wire.makefile("rb") as answers:
        statuses = re.findall(rb"HTTP/1.1 (\d+)", answers.read())
    assert statuses == [b"200"] * (MAX_PIPELINED + 1)


@pytest.mark.parametrize("ending", [b"keep-alive", b"close"])
def test_a_client_that_reads_nothing_is_dropped(monkeypatch, large, hurried, server, wire, ending):
    monkeypatch.setattr("oncegate.entrypoints.server.connection.STALL_SECONDS", 2)
    wire.sendall(HEALTH + b"Connection: %s\r\n\r\n" % ending)
    assert wire.recv(12) == b"HTTP/1.1 200"
    assert eventually(lambda: not server.server_state.connections)
