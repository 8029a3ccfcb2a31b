"""If one of these fails, a framework has changed something that `host/internals.py` relies on."""

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import PlainTextResponse
from starlette.testclient import TestClient

from oncegate.entrypoints.http.host import internals


def test_a_kept_body_can_be_read_again():
    app = FastAPI()

    @app.post("/")
    async def echo(request: Request):
        internals.keep_body(request, b"".join([chunk async for chunk in request.stream()]))
        return await request.json()

    assert TestClient(app).post("/", json=[1]).json() == [1]


def test_the_applications_exception_handlers_can_be_read_and_added_to():
    def teapot(request, error):
        return PlainTextResponse("tea", 418)

    app = FastAPI(exception_handlers={KeyError: teapot, 402: teapot})

    @app.get("/")
    async def fail(request: Request):
        by_class, by_status = internals.exception_handlers(request)
        assert by_class[KeyError] is by_status[402] is teapot
        by_class[ZeroDivisionError] = teapot
        raise ZeroDivisionError

    assert TestClient(app).get("/").status_code == 418


def test_a_route_has_the_defaults_of_the_router_that_includes_it():
    app, router, routes = FastAPI(), APIRouter(), []

    @router.get("/")
    async def look(request: Request):
        routes.append(internals.effective_route(request))
        return ""

    app.include_router(router, default_response_class=PlainTextResponse)
    TestClient(app).get("/")
    assert routes[0].response_class is PlainTextResponse


def test_the_callers_local_and_global_variables_are_found():
    local = object()
    found = {id(each) for each in internals.variables_of_caller()}
    assert {id(local), id(TestClient)} <= found
