"""A secret parameter reaches its job exactly, from every kind of start, and shows up nowhere."""

import hashlib
import json
import logging
import random
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import pytest

from oncegate import Client, Gate, InvalidParams, KeyReused, SecretParam
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from tests.support.commands import Commands
from tests.support.hosts import bearer
from tests.support.logins import device_headers
from tests.support.pages import Visitor
from tests.support.receiver import Receiver, StoredResponse
from tests.support.wire import listening
from tests.support.working import ended, sql, working

# The job prints its secret and puts it into its result. It proves what it got with a digest.
JOBS = """
    [jobs.echo]
    command = '''
        printf %s "$ONCEGATE_PARAM_VALUE" | sha256sum
        echo "$ONCEGATE_PARAM_VALUE"; tee "$ONCEGATE_RESULT"'''
    params.value = { secret = true, required = true }
    params.count.type = "integer"
    share_output = true
    on = { hook = "desk", params.value.from = "body.value" }

    [jobs.take]
    command = 'printf %s "$ONCEGATE_PARAM_TEXT" | sha256sum; echo "$ONCEGATE_PARAM_TEXT"; exit 1'
    params.text = {}
    notify = [{ url = "RECEIVER", secret_env = "HOOK_SECRET" }, { to = "CHAT", output = true }]

    [jobs.chain]
    params.value = { secret = true, required = true }
    steps.a = { job = "echo", params.value.from = "params.value" }
    steps.b = { job = "take", after = ["a"], params.text.from = "steps.a.value" }
    steps.c = { job = "take", params.text.from = "params.value" }

    [jobs.scan]
    device = true
    params.value.secret = true

    [jobs.sync]
    device = true
    params = { api_token = {}, source = {} }
"""
AWKWARD = ["$", "'", '"', "\\", " ", "&", "<", "%", "/", "é", "密", "😀", "`", "=", ",", "\t"]
DEVICE = "/api/v1/device"


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


@pytest.fixture
def receiver(apply, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "A" * 32)
    with Receiver() as receiver:
        chat = receiver.url.replace("http", "json")
        apply(JOBS.replace("RECEIVER", receiver.url).replace("CHAT", chat))
        yield receiver


@pytest.fixture
def cli(home, capsys, monkeypatch, receiver):
    return Commands(home, capsys, monkeypatch)


@pytest.fixture
def token(gate, receiver):
    scopes = ["jobs:read", "jobs:trigger", "executions:read"]
    return gate.tokens.create("ci", scopes=scopes, groups="default", trigger_limit=99)


class Secrets:
    """Each secret holds a random word, which no escaping changes, between awkward characters."""

    def __init__(self, seed):
        self.chance, self.words = random.Random(seed), []

    def new(self):
        self.words.append(word := self.chance.randbytes(7).hex())
        before, after = ("".join(self.chance.choices(AWKWARD, k=4)) for _ in range(2))
        return f"{before}{word}{after}"

    def among(self, texts):
        """The surroundings of each secret that is found."""
        data = [text if isinstance(text, bytes) else str(text).encode() for text in texts]
        found = ((each, each.find(word.encode())) for each in data for word in self.words)
        return [each[max(at - 200, 0) : at + 50] for each, at in found if at >= 0]


def digest(value):
    return hashlib.sha256(value.encode()).hexdigest()


def stored_bytes(gate, home, backup):
    gate.db.backup(backup)
    return [path.read_bytes() for path in (*home.rglob("*"), *backup.rglob("*")) if path.is_file()]


def test_a_secret_reaches_its_job_and_nothing_else(
    gate, http, home, cli, token, receiver, caplog, monkeypatch, tmp_path
):
    caplog.set_level(logging.DEBUG)
    secrets, ada, seen, sent = Secrets(1), Visitor(gate, http), [], []
    hook = gate.hooks.create("desk", provider="bearer")
    monkeypatch.setenv("ONCEGATE_TOKEN", token.token)

    def post(path, headers, **body):
        return http.post(path, headers=headers | {"Idempotency-Key": "order-0001"}, json=body).text

    def look():
        seen.extend(stored_bytes(gate, home, tmp_path / f"backup-{len(seen)}"))
        seen.extend([gate.audit.list(), gate.hooks.deliveries("desk"), gate.executions.list()])
        seen.extend(ada.get(f"/tasks{page}").html for page in ("", "/executions", "/audit"))
        for each in gate.executions.list():
            seen.append(gate.executions.show(each.id).model_dump_json())
            seen.append(ada.get(f"/tasks/executions/{each.id}").html)
            seen.append(http.get(f"/openapi/v1/executions/{each.id}", headers=bearer(token)).text)

    piped = ("--param-stdin", "value")
    with listening(gate.app) as url, Client(url, token.token) as client:
        for start in (
            lambda v: gate.trigger("echo", params={"value": v}),
            lambda v: client.trigger("echo", params={"value": v}),
            lambda v: post("/openapi/v1/jobs/echo/executions", bearer(token), params={"value": v}),
            lambda v: post(hook.path, {"Authorization": f"Bearer {hook.secret}"}, value=v),
            lambda v: ada.submit("/tasks/jobs/echo", {"param.value": v}).html,
            lambda v: cli("jobs", "run", "echo", *piped, stdin=f"\ufeff{v}\r\n".encode()),
            lambda v: cli("call", "echo", "--url", url, *piped, stdin=v.encode()),
            lambda v: cli("executions", "rerun", sent[0][0], *piped, stdin=v.encode()),
            lambda v: gate.trigger("chain", params={"value": v}),
        ):
            before = {each.id for each in gate.executions.list()}
            seen.append(start(value := secrets.new()))
            started = [each for each in gate.executions.list() if each.id not in before]
            assert started, seen[-1]
            sent.extend((each.id, value) for each in started)
    seen.append(gate.hooks.test("desk", json.dumps({"value": secrets.new()})))
    refused = ada.submit("/tasks/jobs/echo", {"param.value": secrets.new(), "param.count": "x"})
    assert refused.one(name="param.value")["type"] == "password"
    seen.append(refused.html)
    look()

    with working(gate):
        for each in gate.executions.list():
            ended(gate, each)
        told = [request.body for request in receiver.wait_for(3)]
    assert any(digest(value).encode() in body for body in told)  # the alert has the job's output
    seen.extend(told)
    look()

    [last] = gate.executions.list(job="take", limit=1)
    for execution_id, given in (*sent, (last.id, value)):
        run = gate.executions.show(execution_id)
        assert run.job_name == "chain" or run.output.startswith(f"{digest(given)}  -\n"), run
    assert secrets.among([*seen, caplog.text]) == []
    assert secrets.among([value]) != []
    kinds = sql(home / "oncegate.db", "SELECT DISTINCT kind FROM execution_secrets ORDER BY 1")
    assert kinds == [("fingerprint",), ("result",)]


def test_a_restore_erases_the_secret_of_a_lost_run_and_keeps_that_of_a_delayed_one(
    gate, cli, home, tmp_path
):
    gate.trigger("echo", params={"value": "lost"})
    delayed = gate.trigger("echo", params={"value": "kept"}, delay="200d")
    gate.db.backup(tmp_path / "backup", with_peppers=True)
    cli.home = tmp_path / "restored"
    cli.text("db", "restore", tmp_path / "backup")
    left = sql(cli.home / "oncegate.db", "SELECT execution_id, kind FROM execution_secrets")
    assert left == [(delayed.id, "params")]
    assert cli("db", "check").status == 0


def test_a_copy_in_postgresql_runs_with_the_secret(gate, runtime, receiver, postgres):
    waiting = gate.trigger("echo", params={"value": "copied"})
    gate.db.copy(url := postgres.empty())
    setup = replace(runtime.setup, arguments={"database": url})
    with Gate(Runtime(setup).open(), worker=False) as copy, working(copy):
        assert ended(copy, waiting).output.startswith(digest("copied"))


def test_a_device_gets_it_only_in_its_claim_and_its_report_is_masked(gate, http, home, receiver):
    secrets, headers = Secrets(0), device_headers(gate.devices.issue("till", jobs="scan"))
    run = gate.trigger("scan", params={"value": (value := secrets.new())})
    for _ in range(2):
        claim = http.post(f"{DEVICE}/claims", headers=headers | {"Idempotency-Key": "claim-0001"})
        assert claim.json()["data"]["params"] == {"value": value}
    url = f"{DEVICE}/executions/{run.id}"
    beat = http.post(f"{url}/heartbeat", headers=headers, json={"attempt": 1})
    assert beat.json()["data"]["params"] == {"value": "***"}
    report = {"attempt": 1, "status": "SUCCESS", "output": f"got{value}.", "result": {"v": value}}
    for _ in range(2):
        http.post(f"{url}/result", headers=headers, json=report).raise_for_status()
    run = gate.executions.show(run.id)
    assert (run.status, run.output, run.result) == ("SUCCESS", "got***.", {"v": "***"})
    assert secrets.among(path.read_bytes() for path in home.glob("oncegate.db*")) == []


def test_a_devices_report_is_masked_for_what_only_looks_like_a_secret(gate, http, receiver):
    headers = device_headers(gate.devices.issue("till", jobs="sync"))
    run = gate.trigger("sync", params={"api_token": "12345678", "source": "ftp://a:swordfish@b"})
    http.post(f"{DEVICE}/claims", headers=headers | {"Idempotency-Key": "claim-0001"})
    report = {"attempt": 1, "status": "SUCCESS", "output": "12345678 and swordfish"}
    http.post(f"{DEVICE}/executions/{run.id}/result", headers=headers, json=report)
    assert gate.executions.show(run.id).output == "*** and ***"


def test_python_and_http_jobs_pass_a_secret_on_through_their_results(gate, apply, tmp_path):
    value = Secrets(0).new()
    (tmp_path / "secret_steps.py").write_text("def run(text): return {'text': text}")

    @gate.job("last")
    def last(text: Annotated[str, SecretParam]):
        raise ValueError(f"{digest(text)} is of {text}!")

    with Receiver(StoredResponse(200, json.dumps({"text": value}).encode())) as server:
        apply(f"""
            [jobs]
            plain = {{ python = "secret_steps:run", params.text = {{}} }}
            apart = {{ python = "secret_steps:run", params.text = {{}}, isolate = true }}
            web = {{ http = {{ url = "{server.url}", method = "POST" }}, params.text = {{}} }}
            [jobs.all]
            params.text.secret = true
            steps.a = {{ job = "plain", params.text.from = "params.text" }}
            steps.b = {{ job = "apart", after = "a", params.text.from = "steps.a.text" }}
            steps.c = {{ job = "web", after = "b", params.text.from = "steps.b.text" }}
            steps.d = {{ job = "last", after = "c", params.text.from = "steps.c.text" }}
        """)
        with working(gate):
            ended(gate, gate.trigger("all", params={"text": value}))
    runs = {each.step: gate.executions.show(each.id) for each in gate.executions.list()}
    assert [runs[name].result for name in "abc"] == [{"text": "***"}] * 3
    assert runs["d"].reason == f"ValueError: {digest(value)} is of ***!"
    assert [each.secret for each in gate.jobs.show("last").params] == [True]


def test_commands_refuse_a_secret_as_an_argument_and_an_empty_pipe(gate, cli, token, monkeypatch):
    monkeypatch.setenv("ONCEGATE_TOKEN", token.token)
    with listening(gate.app) as url:
        for command in ("jobs", "run", "echo"), ("call", "echo", "--url", url):
            assert "use --param-stdin value" in cli(*command, "--param", "value=x").refused()
            assert "must hold a value" in cli(*command, "--param-stdin", "value").refused()
            assert "hunter2" not in cli(*command, "--param-stdin", "value=hunter2").refused(2)
    assert gate.executions.list() == []
    both = "--param-stdin", "count", "--param-stdin", "value"
    run = cli.json("jobs", "run", "echo", *both, stdin=b"3\r\nword\r\n")
    assert (run["params"], run["secretParams"]) == ({"value": "***", "count": 3}, ["value"])
    assert "add --param-stdin value" in cli("executions", "rerun", run["id"]).refused()


def test_the_console_and_the_admin_api_ask_for_it_again(gate, http, receiver):
    ada, first = Visitor(gate, http), gate.trigger("echo", params={"value": "first"})
    page = f"/tasks/executions/{gate.executions.cancel(first.id).id}"
    assert ada.get(page).one(name="param.value")["type"] == "password"
    assert "a rerun needs it again" in ada.post(f"{page}/rerun", key="rerun-0001").text()
    ada.post(f"{page}/rerun", {"param.value": "second"}, key="rerun-0001")
    http.post(
        f"/api/v1/admin/executions/{first.id}/rerun",
        headers={"X-CSRF-Token": ada.csrf},
        json={"params": {"value": "third"}},
    ).raise_for_status()
    with pytest.raises(InvalidParams):
        gate.executions.rerun(first.id)
    with working(gate):
        got = [ended(gate, each).output.split()[0] for each in gate.executions.list(limit=2)]
    assert got == [digest("third"), digest("second")]


def test_another_secret_under_a_used_key_is_refused(gate, token):
    with listening(gate.app) as url, Client(url, token.token) as client:
        start = partial(client.trigger, "echo", key="order-0001")
        assert start(params={"value": "one"}).id == start(params={"value": "one"}).id
        with pytest.raises(KeyReused):
            start(params={"value": "two"})


def test_an_agent_is_never_asked_for_a_secret(gate, http, token):
    def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return http.post("/mcp", json=message, headers=bearer(token)).json()

    tools = {each["name"]: each for each in ask("tools/list")["result"]["tools"]}
    assert tools.keys() & {"echo", "chain", "scan"} == {"scan"}
    assert list(tools["scan"]["inputSchema"]["properties"]) == ["idempotency_key"]
    arguments = {"idempotency_key": "agent-0001", "value": "word"}
    assert "error" in ask("tools/call", name="echo", arguments=arguments)
    assert ask("tools/call", name="scan", arguments=arguments)["result"]["isError"]
    assert gate.executions.list() == []
