import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from inspect import signature

import pytest
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse

from oncegate import Gate, Misconfigured
from oncegate.domain.access.host_replies import MAX_ANSWER, MAX_REQUEST
from tests.support.hosts import async_client_of, bearer, client_of, refusal, starlette_app
from tests.support.waiting import eventually

IN_PROGRESS = 409, "idempotency_request_in_progress"
UNKNOWN = 409, "idempotency_outcome_unknown"
REUSED = 422, "idempotency_key_reused"


@pytest.fixture
def till(gate):
    return gate.tokens.create("till", scopes="metrics:read")


@pytest.fixture
def headers(till):
    return bearer(till, "order-0001")


@pytest.fixture
def runs():
    return []


@pytest.fixture
def serve(gate, headers):
    def serve(handler, rerun_unknown=False, **options):
        handler = gate.require_token(gate.idempotent(rerun_unknown=rerun_unknown)(handler))
        app = starlette_app(gate, handler, **options)
        return client_of(app, headers, raise_server_exceptions=False)

    return serve


@pytest.fixture
def counting(serve, runs):
    async def handler(request):
        runs.append(await request.body())
        return JSONResponse(len(runs), 201)

    return serve(handler)


def test_a_repeat_gets_the_answer_but_no_cookie_and_no_background_task(serve, runs, gate, home):
    def handler(request):
        task = BackgroundTask(runs.append, "mail")
        response = JSONResponse("top secret", 201, {"Location": "/orders/1"}, background=task)
        response.set_cookie("basket", "1")
        return response

    client = serve(handler)
    first, again = client.post("/it"), client.post("/it")
    assert (again.status_code, again.content, runs) == (201, first.content, ["mail"])
    assert first.headers.pop("set-cookie")
    assert again.headers.pop("idempotent-replayed") == "true"
    assert again.headers == first.headers
    kept = b"".join(file.read_bytes() for file in home.glob("oncegate.db*"))
    assert b"top secret" not in kept
    assert b"order-0001" not in kept


def test_query_and_body_are_compared(counting, runs):
    assert counting.post("/it?a=1&b=2", json={"x": 1, "y": 2}).json() == 1
    assert counting.post("/it?b=2&a=1", json={"y": 2, "x": 1}).json() == 1
    assert refusal(counting.post("/it?a=1&b=3", json={"x": 1, "y": 2})) == REUSED
    assert refusal(counting.post("/it?a=1&b=2", json={"x": 1})) == REUSED
    assert runs == [b'{"x":1,"y":2}']


def test_long_json_is_compared_like_short(counting):
    pairs = [(f"field {n}", n) for n in range(2000)]
    assert [counting.post("/it", json=dict(each)).json() for each in (pairs, pairs[::-1])] == [1, 1]
    assert refusal(counting.post("/it", json=dict(pairs[1:]))) == REUSED


def test_a_new_multipart_boundary_is_the_same_body(counting):
    assert [counting.post("/it", files={"f": b"one"}).json() for _ in range(2)] == [1, 1]
    assert refusal(counting.post("/it", files={"f": b"two"})) == REUSED


def test_a_key_is_required(counting, runs):
    del counting.headers["idempotency-key"]
    twice = [("Idempotency-Key", "order-0001")] * 2
    for headers in ({}, {"Idempotency-Key": "short"}, twice):
        assert refusal(counting.post("/it", headers=headers)) == (400, "invalid_idempotency_key")
    assert runs == []


def test_a_body_that_is_too_large_uses_up_no_key(counting):
    for content in (bytes(MAX_REQUEST + 1), iter([bytes(MAX_REQUEST), b"x"])):
        assert refusal(counting.post("/it", content=content)) == (413, "payload_too_large")
    assert counting.post("/it", content=bytes(MAX_REQUEST)).json() == 1


@pytest.mark.skipif(
    "max_body_size" not in signature(Starlette).parameters, reason="this Starlette has no limit"
)
def test_the_hosts_own_limit_on_bodies_still_answers(serve, runs):
    client = serve(lambda request: runs.append(1), max_body_size=10)
    assert client.post("/it", content=iter([bytes(11)])).status_code == 413
    assert runs == []


def test_a_token_revoked_while_the_body_arrives_is_refused(counting, gate, till, headers, runs):
    async def body():
        yield b"one"
        await gate.aio.tokens.revoke(till.key_id)
        yield b"two"

    answer = asyncio.run(async_client_of(counting.app, headers).post("/it", content=body()))
    assert (refusal(answer), runs) == ((401, "invalid_token"), [])


@pytest.mark.parametrize("error", [HTTPException(503, "Closed", {"X-Why": "night"}), KeyError()])
def test_a_deliberate_exception_is_replayed_as_the_application_answered_it(serve, runs, error):
    async def handler(request):
        raise error

    def on_error(request, error):
        runs.append(error)
        status, headers = getattr(error, "status_code", 404), getattr(error, "headers", None)
        return JSONResponse({"incident": len(runs)}, status, headers)

    client = serve(handler, True, exception_handlers={503: on_error, LookupError: on_error})
    first, again = client.post("/it"), client.post("/it")
    assert first.json() == again.json() == {"incident": 1}
    assert first.status_code == again.status_code == getattr(error, "status_code", 404)
    assert first.headers.items() < again.headers.items()


@pytest.mark.parametrize("handlers", [{}, {OSError: lambda *_: Response(status_code=500)}])
@pytest.mark.parametrize("rerun", [False, True])
def test_an_accident_is_run_again_only_where_the_route_says_so(serve, runs, rerun, handlers):
    async def handler(request):
        runs.append(1)
        if len(runs) == 1:
            raise OSError
        return JSONResponse("done")

    client = serve(handler, rerun, exception_handlers=handlers)
    assert client.post("/it").status_code == 500
    for _ in range(2):
        answer = client.post("/it")
        assert (answer.json() == "done") if rerun else (refusal(answer) == UNKNOWN)
    assert len(runs) == 1 + rerun


@pytest.mark.parametrize("kind", ["stream", "file", "large"])
def test_an_answer_that_cannot_be_kept_is_sent_once(serve, runs, tmp_path, kind):
    content = bytes(MAX_ANSWER + 1) if kind == "large" else b"content"
    (file := tmp_path / "file").write_bytes(content)

    def handler(request):
        runs.append(1)
        kinds = {"stream": StreamingResponse([content]), "file": FileResponse(file)}
        return kinds.get(kind, Response(content))

    client = serve(handler, rerun_unknown=True)
    assert client.post("/it").content == content
    assert (refusal(client.post("/it")), runs) == (UNKNOWN, [1])


@pytest.mark.parametrize("gate_settings", [{"lease": "1s"}])
def test_a_handler_that_blocks_its_loop_stays_in_progress(serve, clock):
    entered, release = threading.Event(), threading.Event()

    async def handler(request):
        entered.set()
        release.wait(60)
        return JSONResponse("done")

    client = serve(handler)  # each request has a loop of its own
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.post, "/it")
        try:
            assert entered.wait(60)
            for _ in range(2):
                clock.advance("1h")
                eventually(lambda: refusal(client.post("/it")) == IN_PROGRESS)
        finally:
            release.set()
    assert first.result().json() == client.post("/it").json() == "done"
    eventually(lambda: all(each.name != "oncegate-heartbeat" for each in threading.enumerate()))


def test_a_cancelled_async_handler_is_unknown(serve, headers):
    async def main():
        entered = asyncio.Event()

        async def handler(request):
            entered.set()
            await asyncio.Event().wait()

        client = async_client_of(serve(handler).app, headers)
        first = asyncio.create_task(client.post("/it"))
        await entered.wait()
        assert refusal(await client.post("/it")) == IN_PROGRESS
        first.cancel()
        await asyncio.wait([first])
        assert refusal(await client.post("/it")) == UNKNOWN

    asyncio.run(main())


def test_a_thread_outlives_its_cancelled_request_and_its_answer_is_kept(serve, headers, runs):
    entered, release = threading.Event(), threading.Event()

    def handler(request):
        runs.append(1)
        entered.set()
        release.wait(60)
        return JSONResponse("done")

    async def main():
        client = async_client_of(serve(handler, rerun_unknown=True).app, headers)
        first = asyncio.create_task(client.post("/it"))
        await asyncio.to_thread(entered.wait, 60)
        first.cancel()
        await asyncio.wait([first])
        assert refusal(await client.post("/it")) == IN_PROGRESS
        release.set()
        deadline = time.monotonic() + 30
        while (answer := await client.post("/it")).status_code == 409:
            assert time.monotonic() < deadline
        return answer

    assert (asyncio.run(main()).json(), runs) == ("done", [1])


def test_the_caller_is_answered_even_if_the_answer_cannot_be_stored(serve, gate, home, clock):
    def handler(request):
        gate.close()
        (home / "oncegate.db").rename(home / "away")
        return JSONResponse("done")

    client = serve(handler)
    assert client.post("/it").json() == "done"
    (home / "away").rename(home / "oncegate.db")
    assert refusal(client.post("/it")) == IN_PROGRESS
    clock.advance("30s")
    assert refusal(client.post("/it")) == UNKNOWN


def test_without_a_guard_of_its_gate_the_handler_does_not_run(gate, runtime, headers, runs):
    handler = gate.idempotent(lambda request: runs.append(1))
    for wrongly in (handler, Gate(runtime).require_token(handler)):
        with pytest.raises(Misconfigured, match="needs a guard"):
            client_of(starlette_app(gate, wrongly), headers).post("/it")
    assert runs == []


def test_the_wrong_order_is_refused_at_decoration(gate):
    with pytest.raises(Misconfigured, match="guard must be above"):
        gate.idempotent()(gate.require_token()(lambda request: None))
    with pytest.raises(Misconfigured, match="already idempotent"):
        gate.idempotent(gate.idempotent(lambda request: None))


def test_a_number_is_compared_by_its_value(counting, runs):
    def post(number):
        body = f'{{"price": {number}, "count": 100}}'
        return counting.post("/it", content=body, headers={"Content-Type": "application/json"})

    assert [post(each).status_code for each in ("10.5", "10.50", "1.05E1")] == [201] * 3
    assert refusal(post("10.500000000000000000000000000000000001")) == REUSED
    assert len(runs) == 1
