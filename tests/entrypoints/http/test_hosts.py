"""The doors under a host's own server, which lacks the precautions of ours."""

import json
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from tests.support.wire import listening

TRIGGER = "/openapi/v1/jobs/report/executions"
BODY = '{"params": {"day": "friday"}}'
SIZED = f"Content-Length: {len(BODY)}\r\n\r\n{BODY}"
CHUNKED = f"Transfer-Encoding: chunked\r\n\r\n{len(BODY):x}\r\n{BODY}\r\n0\r\n"
OFFER = "Connection: Upgrade\r\nUpgrade: h2c\r\n"


@pytest.fixture
def gate_settings():
    return {"trusted_proxies": "127.0.0.1"}


@pytest.fixture
def post(gate, apply):
    """Sends a request from an allowed address, unless told otherwise, and gives its status."""
    apply('[jobs.report]\ncommand = "true"\nparams.day = { default = "today" }')
    issued = gate.tokens.create("ci", scopes="jobs:trigger", jobs="report", allow_ips="192.0.2.1")
    own = gate.require_token(gate.idempotent(lambda request: JSONResponse({}, 202)))
    app = Starlette(routes=[Route("/own", own, methods=["POST"]), Mount("", gate.app)])

    def post(path, rest, source="192.0.2.1"):
        head = (
            f"POST {path} HTTP/1.1\r\nHost: gate\r\nAuthorization: Bearer {issued.token}\r\n"
            f"X-Forwarded-For: {source}\r\nIdempotency-Key: order-0001\r\n"
            "Content-Type: application/json\r\n"
        )
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as wire:
            wire.sendall((head + rest).encode())
            with HTTPResponse(wire) as answer:
                answer.begin()
                return answer.status, json.load(answer).get("message", "ok")

    with listening(app, http="httptools") as url:
        yield post


@pytest.mark.parametrize("path", [TRIGGER, "/own"])
@pytest.mark.parametrize("body", [SIZED, CHUNKED + "\r\n"], ids=["sized", "chunked"])
def test_a_body_that_the_server_dropped_is_refused_and_uses_up_no_key(post, path, body):
    assert post(path, OFFER + body) == (400, "invalid_request")
    assert post(path, body) == (202, "ok")


@pytest.mark.parametrize(
    "rest",
    [OFFER + "Content-Length: 0\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"],
    ids=["sized", "chunked"],
)
def test_a_body_that_was_sent_empty_is_taken(post, rest):
    assert post(TRIGGER, rest) == (202, "ok")


def test_a_trailer_cannot_choose_the_address(post):
    trailer = "X-Forwarded-For: 192.0.2.1\r\n\r\n"
    assert post(TRIGGER, CHUNKED + trailer, source="203.0.113.9") == (401, "invalid_token")


def test_a_proxy_may_add_a_line_of_its_own(post):
    assert post(TRIGGER, "X-Forwarded-For: 192.0.2.1\r\n" + SIZED, "203.0.113.9") == (202, "ok")


@pytest.mark.parametrize(
    ("scheme", "verdict"), [("https", (202, "ok")), ("http", (403, "tls_required"))]
)
def test_a_local_proxy_is_believed_when_it_says_that_there_was_no_tls(post, scheme, verdict):
    assert post(TRIGGER, f"X-Forwarded-Proto: {scheme}\r\n" + SIZED) == verdict
