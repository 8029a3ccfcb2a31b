"""FastAPI, with every annotation a string."""

from __future__ import annotations

import asyncio
import gc
import inspect
from functools import wraps
from types import SimpleNamespace
from typing import Annotated

import pytest
from fastapi import (
    APIRouter,
    BackgroundTasks,
    Depends,
    FastAPI,
    Form,
    HTTPException,
    Request,
    Response,
    UploadFile,
)
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from oncegate import Misconfigured
from tests.support.hosts import async_client_of, bearer, client_of, refusal
from tests.support.logins import device_headers, new_admin


class Order(BaseModel):
    item_name: str = Field(alias="itemName")
    note: str | None = None


@pytest.fixture
def gate_settings():
    return {"scopes": ["orders:read", "orders:write"], "host_limit": 5}


@pytest.fixture
def headers(gate):
    return bearer(gate.tokens.create("till", scopes="orders:write"), "order-0001")


@pytest.fixture
def app(gate):
    """Every route of it needs a token."""
    return FastAPI(dependencies=[Depends(gate.depends.token("orders:write"))])


@pytest.fixture
def client(app, headers):
    return client_of(app, headers)


@pytest.fixture
def doors(gate):
    app = FastAPI()
    app.mount("/gate", gate.app)
    guards = gate.depends.token("orders:write"), gate.depends.admin(), gate.depends.device()
    for path, guard in zip(("/token", "/admin", "/device"), guards, strict=True):

        @app.post(path)
        def who(request: Request, principal=Depends(guard)):  # noqa: B008
            assert principal is request.state.principal
            return principal

    return client_of(app)


def test_each_dependency_gives_its_principal(gate, doors, headers):
    device = gate.devices.issue("scanner")
    assert doors.post("/token", headers=headers).json()["account"] == "till"
    assert doors.post("/device", headers=device_headers(device)).json()["device_id"] == device.id
    csrf = new_admin(gate, doors, can=(), root="/gate")
    assert doors.post("/admin", headers={"X-CSRF-Token": csrf}).json() == {
        "tenant": "default",
        "username": "ada",
        "permissions": [],
    }
    assert refusal(doors.post("/admin")) == (403, "csrf_failed")


def test_refusals_are_in_the_envelope_with_their_headers(gate, doors, headers):
    assert refusal(answer := doors.post("/token")) == (401, "invalid_token")
    assert "www-authenticate" in answer.headers
    assert refusal(doors.post("/admin")) == (401, "unauthenticated")
    assert refusal(doors.post("/device", headers=headers)) == (401, "invalid_token")
    reader = bearer(gate.tokens.create("reader", scopes="orders:read"))
    assert refusal(doors.post("/token", headers=reader)) == (403, "insufficient_scope")
    *_, last = (doors.post("/token", headers=headers) for _ in range(6))
    assert (refusal(last), last.headers["retry-after"]) == ((429, "rate_limit_exceeded"), "60")


def test_they_are_security_schemes_in_the_docs(doors):
    document = doors.get("/openapi.json").json()
    schemes = document["components"]["securitySchemes"]
    assert {path: item["post"]["security"] for path, item in document["paths"].items()} == {
        "/token": [{"OncegateToken": []}],
        "/admin": [{"OncegateAdmin": []}],
        "/device": [{"OncegateDevice": []}],
    }
    assert schemes["OncegateToken"]["scheme"] == schemes["OncegateDevice"]["scheme"] == "bearer"
    assert schemes["OncegateAdmin"].items() > {"in": "cookie", "name": "oncegate_session"}.items()


def test_a_dependency_can_be_overridden(gate, app):
    app.get("/it")(lambda: "open")
    app.dependency_overrides[gate.depends.token("orders:write")] = lambda: None
    assert client_of(app).get("/it").json() == "open"


def test_the_csrf_token_may_be_in_a_form_that_fastapi_has_read(gate, doors):
    @doors.app.post("/note", dependencies=[Depends(gate.depends.admin())])
    def note(text: Annotated[str, Form()]):
        return text

    csrf = new_admin(gate, doors, root="/gate")
    assert doors.post("/note", data={"text": "hi", "csrf_token": csrf}).json() == "hi"
    assert refusal(doors.post("/note", data={"text": "hi"})) == (403, "csrf_failed")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_result_is_answered_and_replayed_as_fastapi_renders_it(gate, app, client, is_async):
    mails = []

    def plain(order: Order, response: Response, tasks: BackgroundTasks):
        response.headers["Location"] = "/orders/1"
        response.set_cookie("basket", "1")
        tasks.add_task(mails.append, order.item_name)
        return {"itemName": order.item_name, "cost": "not in the response model"}

    async def awaited(order: Order, response: Response, tasks: BackgroundTasks):
        return plain(order, response, tasks)

    handler = gate.idempotent()(awaited if is_async else plain)
    options = {"response_model": Order, "status_code": 201, "response_model_exclude_none": True}
    app.post("/plain", **options)(plain if is_async else awaited)
    app.post("/it", **options)(handler)
    usual, first, again = (
        client.post(path, json={"itemName": "tea"}) for path in ("/plain", "/it", "/it")
    )
    assert usual.content == first.content == again.content == b'{"itemName":"tea"}'
    assert usual.status_code == first.status_code == again.status_code == 201
    assert usual.headers == first.headers
    assert (again.headers["location"], again.headers.get("set-cookie")) == ("/orders/1", None)
    assert mails == ["tea", "tea"]
    assert inspect.signature(handler) == inspect.signature(plain)


def test_a_routers_defaults_and_a_status_set_on_the_way_are_kept(gate, app, client):
    router = APIRouter()

    @router.post("/it")
    @gate.idempotent()
    async def page(response: Response):
        response.status_code = 202
        return "<p>soon</p>"

    app.include_router(router, prefix="/html", default_response_class=HTMLResponse)
    app.include_router(router, prefix="/json")
    for _ in range(2):
        html, json = client.post("/html/it"), client.post("/json/it")
        assert (html.status_code, html.text, json.text) == (202, "<p>soon</p>", '"<p>soon</p>"')


def test_a_handler_may_take_and_return_nothing(gate, app, client):
    runs = []

    @app.delete("/it", status_code=204)
    @gate.idempotent
    def delete() -> None:
        runs.append(1)

    answers = [client.delete("/it") for _ in range(2)]
    assert ([(each.status_code, each.content) for each in answers], runs) == ([(204, b"")] * 2, [1])


def test_an_http_exception_is_replayed_and_rolls_dependencies_back(gate, app, client):
    events = []

    def session():
        try:
            yield
        except Exception:
            events.append("rollback")
            raise

    @app.post("/it", dependencies=[Depends(session)])
    @gate.idempotent()
    def sold_out():
        events.append("run")
        raise HTTPException(409, {"left": 0}, {"X-Why": "sold out"})

    for answer in (client.post("/it"), client.post("/it")):
        assert (answer.status_code, answer.json()) == (409, {"detail": {"left": 0}})
        assert answer.headers["x-why"] == "sold out"
    assert events == ["run", "rollback"]


def test_a_body_that_fastapi_refuses_uses_up_no_key_and_a_bad_result_does(gate, app, headers):
    @app.post("/it")
    @gate.idempotent()
    def create(order: Order) -> Order:
        return {}

    client = client_of(app, headers, raise_server_exceptions=False)
    statuses = [client.post("/it", json=body).status_code for body in [{}, *[{"itemName": ""}] * 2]]
    assert statuses == [422, 500, 409]


def test_a_form_that_fastapi_has_read_is_compared_by_its_fields(gate, app, client):
    @app.post("/it")
    @gate.idempotent()
    async def upload(file: UploadFile, note: Annotated[str, Form()]):
        return [note, (await file.read()).decode()]

    def send(content, note="a"):
        return client.post("/it", files={"file": content}, data={"note": note})

    assert refusal(send(bytes(2**20 + 1))) == (413, "payload_too_large")
    assert send(b"one").json() == send(b"one").json() == ["a", "one"]
    assert refusal(send(b"two")) == refusal(send(b"one", "b")) == (422, "idempotency_key_reused")


def test_a_guard_that_has_ended_does_not_vouch_for_the_next_request(gate, doors, headers):
    doors.app.post("/unguarded")(gate.idempotent(lambda: "ran"))

    async def main():
        client = async_client_of(doors.app, headers)  # its requests share this task's context
        assert (await client.post("/token")).status_code == 200
        await client.post("/unguarded")

    with pytest.raises(Misconfigured, match="needs a guard"):
        asyncio.run(main())


def test_idempotent_above_the_route_fails_closed(gate, app, client):
    @gate.idempotent()
    @app.post("/it")
    def create():
        pytest.fail("It ran with no key.")

    with pytest.raises(Misconfigured, match="below the route's decorator"):
        client.post("/it")


def test_a_guard_decorator_works_only_on_a_handler_that_takes_the_request(gate, headers):
    app = FastAPI()

    @app.post("/it", status_code=201)
    @gate.require_token("orders:write")
    @gate.idempotent()
    def create(request: Request, order: Order) -> Order:
        return order

    app.post("/blind")(gate.require_token(lambda: "ran"))
    client = client_of(app, headers)
    assert [client.post("/it", json={"itemName": ""}).status_code for _ in range(2)] == [201, 201]
    with pytest.raises(Misconfigured, match=r"use gate\.depends"):
        client.post("/blind")


@pytest.mark.parametrize("kind", [FastAPI, APIRouter])
def test_a_guard_above_the_route_is_refused_as_it_would_guard_nothing(gate, kind):
    app = kind()
    with pytest.raises(Misconfigured, match="On create, the guard must be below"):

        @gate.require_token("orders:write")
        @app.post("/it")
        def create(request: Request): ...


def passed_on(handler):
    return wraps(handler)(lambda request: handler(request))


def after_a_collection(handler):
    gc.collect()
    return handler


@pytest.mark.parametrize("between", [lambda handler: handler, passed_on, after_a_collection])
def test_a_guard_above_the_route_is_refused_wherever_the_router_is_kept(gate, between):
    api = SimpleNamespace(router=APIRouter())

    def own_guard(handler):
        return gate.require_token("orders:write")(handler)

    for guard in gate.require_admin, own_guard:
        with pytest.raises(Misconfigured, match="On create, the guard must be below"):

            @guard
            @between
            @api.router.post("/it")
            def create(request: Request): ...


def test_a_function_may_be_served_both_with_and_without_a_guard(gate):
    def look(request):
        return PlainTextResponse("seen")

    routes = [Route("/open", look), Route("/guarded", gate.require_token(look))]
    client = client_of(FastAPI(routes=routes), {})
    assert [client.get(path).status_code for path in ("/open", "/guarded")] == [200, 401]
