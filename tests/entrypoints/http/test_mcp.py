"""`/mcp`, through the official client and message by message."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager

import httpx2
import jsonschema
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.routing import Mount

from oncegate.entrypoints.http.service import mcp
from oncegate.entrypoints.http.service.mcp import tools
from oncegate.usecases.runs import triggers
from tests.support.driver import Driver
from tests.support.hosts import async_client_of, bearer, refusal
from tests.support.wire import listening
from tests.support.working import working

JOBS = """
    [jobs.report]
    description = "Sums up a day."
    command = 'echo "$ONCEGATE_PARAM_DAY for $ONCEGATE_PARAM_REGION"'
    share_output = true
    params.day = { type = "date", required = true, description = "Which day." }
    params.region = { type = "string", default = "hidden-default", pattern = "[a-z-]+|hidden" }
    params.rows = { type = "integer", min = 1, max = 9 }
    params.tags = { type = "list", choices = ["a", "b"] }

    [jobs.refund]
    command = "echo private"
    approval = { by = ["ada"] }

    [jobs.payroll]
    command = "true"
    group = "finance"
"""
REPORT = {"idempotency_key": "report-0001", "day": "2027-01-31"}
KEY = {"idempotency_key": "some-key-0001"}
WAIT, CANCEL = "wait_for_execution", "cancel_execution"


@pytest.fixture
def agent(gate, apply):
    apply(JOBS)
    return gate.tokens.create("agent", scopes="jobs:trigger", groups="default", trigger_limit=99)


@pytest.fixture
def post(http, agent):
    def post(method, params=None, token=agent, **headers):
        return http.post("/mcp", json=message(method, params), headers=bearer(token) | headers)

    return post


@pytest.fixture
def call(post):
    """A tool's structured result, or the protocol's error."""

    def call(name, arguments, **options):
        body = post("tools/call", {"name": name, "arguments": arguments}, **options).json()
        if "error" in body:
            return body["error"]
        assert body["result"]["isError"] == ("error" in body["result"]["structuredContent"])
        return body["result"]["structuredContent"]

    return call


def message(method, params=None):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}


def listed(post):
    return {tool["name"]: tool for tool in post("tools/list").json()["result"]["tools"]}


@asynccontextmanager
async def connected(url, issued, mode):
    async with (
        httpx2.AsyncClient(headers=bearer(issued), trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_calls_and_waits_under_a_host_without_our_lifespan(
    gate, agent, mode
):
    async def session(url):
        async with connected(url, agent, mode) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert sorted(names) == [CANCEL, "refund", "report", WAIT]
            started = (await client.call_tool("report", REPORT)).structured_content
            ended = await client.call_tool(WAIT, {"execution_id": started["id"], "seconds": 50})
            with pytest.raises(MCPError, match="no such tool"):
                await client.call_tool("payroll", KEY)
            assert (await client.call_tool("report", KEY)).is_error
            gate.tokens.revoke(agent.key_id)
            with pytest.raises(MCPError):
                await client.call_tool("report", REPORT | KEY)
            return ended.structured_content

    with listening(Starlette(routes=[Mount("/gate", gate.app)])) as url, working(gate):
        ended = asyncio.run(session(f"{url}/gate/mcp"))
    assert (ended["status"], ended["output"]) == ("SUCCESS", "2027-01-31 for hidden-default\n")
    [execution] = gate.executions.list()
    assert (execution.cause, execution.trigger_type) == ("mcp", "OPEN_API")
    [event] = [each for each in gate.audit.list() if each.action == "execution.start"]
    assert (event.actor, event.after["keyId"]) == ("service:agent", agent.key_id)


def test_a_tool_is_typed_and_shows_no_default_or_pattern(post):
    assert "hidden" not in post("tools/list").text
    for tool in listed(post).values():
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    report = listed(post)["report"]
    schema = report["inputSchema"]
    assert report["description"].startswith("Sums up a day.")
    assert schema["required"] == ["idempotency_key", "day"]
    del schema["properties"]["idempotency_key"]
    assert schema["properties"] == {
        "day": {"type": "string", "format": "date", "description": "Which day."},
        "region": {"type": "string"},
        "rows": {"type": "integer", "minimum": 1, "maximum": 9},
        "tags": {
            "type": "array",
            "items": {"type": "string", "enum": ["a", "b"]},
            "maxItems": 1000,
        },
    }


def test_a_key_starts_one_execution_through_either_route(call, http, agent):
    first, second = call("report", REPORT), call("report", REPORT)
    assert (first["replayed"], second["replayed"], second["id"]) == (False, True, first["id"])
    again = http.post(
        "/openapi/v1/jobs/report/executions",
        json={"params": {"day": REPORT["day"]}},
        headers=bearer(agent, REPORT["idempotency_key"]),
    )
    assert (again.status_code, again.json()["data"]["id"]) == (200, first["id"])
    assert call("report", REPORT | {"rows": 2})["error"] == "idempotency_key_reused"


def test_invalid_arguments_start_nothing(call, gate):
    for wrong in {"day": "soon"}, {"rows": "3"}, {"rows": 10}, {"region": "A"}, {"other": 1}:
        assert call("report", REPORT | wrong)["error"] == "invalid_params"
    for key in None, 12345678, "short", "":
        refused = call("report", REPORT | {"idempotency_key": key})
        assert refused["error"] == "invalid_idempotency_key"
    for wrong in {}, {"execution_id": 1}, {"execution_id": "x", "seconds": 51}:
        assert call(WAIT, wrong)["error"] == "invalid_request"
    assert call(CANCEL, {"execution_id": "x\0"})["error"] == "execution_not_found"
    assert gate.executions.list() == []


def test_a_job_outside_the_grant_is_as_unknown_as_none(call, post, gate):
    ids = {job.job_name: job.id for job in gate.jobs.list()}
    unknown = call("nothing", KEY)
    assert unknown["code"] == -32602
    for name in "payroll", f"_{ids['payroll']}_payroll", str(ids["refund"]), "Refund", "", "\0":
        assert call(name, KEY) == call(name, {}) == unknown
    assert "payroll" not in post("tools/list").text
    gate.jobs.disable("refund")
    assert "refund" not in listed(post)
    assert call("refund", KEY)["error"] == "job_not_triggerable"
    assert gate.executions.list() == []


def test_an_approval_holds_and_output_that_is_not_shared_stays_hidden(call, gate, runtime):
    driver, asked = Driver(runtime), {"execution_id": call("refund", KEY)["id"], "seconds": 0}
    assert call("refund", KEY)["replayed"]
    assert driver.claim() == []
    assert call(WAIT, asked)["waitingFor"] == "approval"
    gate.executions.approve(asked["execution_id"])
    driver.finish(*driver.claim(), printed=b"private")
    ended = call(WAIT, asked)
    assert (ended["status"], "output" in ended) == ("SUCCESS", False)


def test_an_agent_waits_for_and_cancels_only_its_own(call, gate):
    own = {"execution_id": call("report", REPORT)["id"]}
    other = gate.tokens.create("other", scopes=["jobs:trigger", "executions:read"], jobs="report")
    for tool in WAIT, CANCEL:
        assert call(tool, own, token=other)["error"] == "execution_access_denied"
    assert call(CANCEL, own)["status"] == call(WAIT, own)["status"] == "CANCELLED"


def test_an_agent_is_shown_only_the_end_of_a_long_output(call, runtime):
    driver, asked = Driver(runtime), {"execution_id": call("report", REPORT)["id"]}
    driver.finish(*driver.claim(), printed=b"a" * 100 + b"z" * tools.OUTPUT_TAIL)
    assert call(WAIT, asked)["output"] == "\n[... 100 bytes cut ...]\n" + "z" * tools.OUTPUT_TAIL


def test_every_job_has_a_valid_tool_name_of_its_own(apply, post, call):
    names = ["a.b", "a_b", "报表", "备份", WAIT, CANCEL, "x" * 99 + "1", "x" * 99 + "2"]
    apply("\n".join(f'jobs."{name}".command = "true"' for name in names), "odd.toml")
    found = {tool.get("title"): name for name, tool in listed(post).items()}
    assert len(listed(post)) == len(names) + 4
    for name in names:
        assert re.fullmatch("[A-Za-z0-9_-]{1,64}", found[name])
        assert call(found[name], KEY)["jobName"] == name


def test_a_parameter_may_be_named_like_the_key(apply, post, call, gate):
    job = 'jobs.pay = { command = "true", params.idempotency_key.type = "integer" }'
    apply(job, "pay.toml")
    properties = listed(post)["pay"]["inputSchema"]["properties"]
    assert [each["type"] for each in properties.values()] == ["string", "integer"]
    started = call("pay", KEY | {"_idempotency_key": 7})
    assert gate.executions.show(started["id"]).params == {"idempotency_key": 7}


def test_many_tools_come_in_pages(post, monkeypatch):
    monkeypatch.setattr(tools, "PAGE_SIZE", 1)
    first = post("tools/list").json()["result"]
    last = post("tools/list", {"cursor": first["nextCursor"]}).json()["result"]
    names = [tool["name"] for tool in first["tools"] + last["tools"]]
    assert (sorted(names), last.get("nextCursor")) == ([CANCEL, "refund", "report", WAIT], None)
    for cursor in "0", "-1", "next", "9" * 5000:
        assert post("tools/list", {"cursor": cursor}).json()["error"]["code"] == -32602


def test_scope_and_limits_are_those_of_the_other_routes(post, call, gate, http):
    reader = gate.tokens.create("reader", scopes="jobs:read", jobs="report")
    assert refusal(post("tools/list", token=reader)) == (403, "insufficient_scope")
    limits = {"trigger_limit": 1, "read_limit": 2}
    token = gate.tokens.create("slow", scopes="jobs:trigger", jobs="report", **limits)
    started = call("report", REPORT, token=token)
    second = post("tools/call", {"name": "report", "arguments": REPORT | KEY}, token=token)
    assert refusal(second) == (429, "rate_limit_exceeded")
    trigger = http.post("/openapi/v1/jobs/report/executions", headers=bearer(token, "key-00001"))
    assert trigger.status_code == 429
    assert call(WAIT, {"execution_id": started["id"], "seconds": 0}, token=token)["id"]
    batch = [message("tools/call", {"name": "report", "arguments": REPORT | KEY})]
    assert http.post("/mcp", json=batch, headers=bearer(token)).status_code == 400
    assert post("tools/list", token=token).status_code == 429
    assert len(gate.executions.list()) == 1


def test_revoking_the_token_ends_a_wait(gate, agent, call, monkeypatch):
    asked = {"execution_id": call("report", REPORT)["id"], "seconds": 50}
    await_end = tools.await_end

    async def revoked_meanwhile(*args):
        waiting = asyncio.ensure_future(await_end(*args))
        await gate.aio.tokens.revoke(agent.key_id)
        return await waiting

    async def wait():
        async with async_client_of(gate.app, bearer(agent)) as client:
            body = message("tools/call", {"name": WAIT, "arguments": asked})
            return await client.post("/mcp", json=body)

    monkeypatch.setattr(tools, "await_end", revoked_meanwhile)
    assert refusal(asyncio.run(wait())) == (401, "invalid_token")


def test_a_failure_inside_is_neither_shown_nor_logged_in_words(post, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("pass" + "word")

    monkeypatch.setattr(triggers, "trigger", fail)
    answer = post("tools/call", {"name": "report", "arguments": REPORT})
    assert refusal(answer) == (500, "internal_error")
    assert "password" not in answer.text + caplog.text


@pytest.mark.parametrize(
    ("gate_settings", "host", "own"),
    [
        ({}, "127.0.0.1:8080", "http://127.0.0.1:8080"),
        ({}, "rebound.example", None),
        ({"public_url": "https://gate.example:443/ops"}, "rebound.example", "https://gate.example"),
    ],
)
def test_only_the_gates_own_origin_is_served(post, host, own):
    for origin in "http://rebound.example", "null", "http://127.0.0.1:8080", "https://gate.example":
        answer = post("tools/list", Host=host, Origin=origin)
        assert answer.status_code == (200 if origin == own else 403), origin


def test_it_is_stateless(http, agent):
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    answer = http.post("/mcp", json=notice, headers=bearer(agent))
    assert (answer.status_code, "mcp-session-id" in answer.headers) == (202, False)
    assert http.get("/mcp", headers=bearer(agent)).status_code == 405


def test_without_the_extra_it_says_which_to_install(post, monkeypatch):
    mcp._load.cache_clear()
    monkeypatch.delitem(sys.modules, f"{mcp.__name__}.protocol", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    answer = post("tools/list")
    assert refusal(answer) == (500, "internal_error")
    assert "oncegate[mcp]" in answer.json()["detail"]


def test_null_for_an_optional_argument_is_the_same_call_as_without_it(gate, call):
    started = call("report", REPORT | {"region": None, "rows": None})
    params = gate.executions.show(started["id"]).params
    assert params == {"day": "2027-01-31", "region": "hidden-default"}
    assert call("report", REPORT) == started | {"replayed": True}
    assert "'day' is required" in str(call("report", KEY | {"day": None}))
