"""Clients for a host application's own routes."""

import httpx2
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.testclient import TestClient


def starlette_app(gate, handler, **options):
    route = Route("/it", handler, methods=["GET", "POST"])
    return Starlette(routes=[route, Mount("/gate", gate.app)], **options)


def client_of(app, headers=None, address="127.0.0.1", **options):
    return TestClient(app, headers=headers, client=(address, 50000), **options)


def async_client_of(app, headers=None):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1", headers=headers
    )


def bearer(issued, key=None):
    return {"Authorization": f"Bearer {issued.token}"} | ({"Idempotency-Key": key} if key else {})


def refusal(answer):
    """The status and the code of an answer in the envelope."""
    body = answer.json()
    assert body.keys() == {"code", "message", "data", "detail", "timestamp"}
    assert body["code"] == answer.status_code
    return answer.status_code, body["message"]
