"""Real `serve` processes."""

import itertools
import json
import os
import signal
import socket
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection

import httpx2
import pytest

from tests.support.commands import Commands
from tests.support.processes import Process, serve, worker
from tests.support.services import Redis
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, alive, ended, lines

TRIGGER = "/openapi/v1/jobs/{}/executions"
SHOP = """
import os
from oncegate import Gate

gate = Gate.open(worker=False)

@gate.job("where", group="default", share_output=True)
def where() -> None:
    with open("pids", "a") as file:
        print(os.getpid(), file=file)
"""


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


@pytest.fixture
def cli(home, capsys, monkeypatch):
    return Commands(home, capsys, monkeypatch)


@pytest.fixture
def issued(gate, apply):
    apply(f"""
        [jobs.count]
        command = 'echo $ONCEGATE_EXECUTION_ID >> runs'
        [jobs.linger]
        command = 'echo started >> runs; {UNTIL_GO}'
    """)
    return gate.tokens.create("ci", scopes="jobs:trigger", groups="default", trigger_limit=10**9)


def connect(server):
    return closing(HTTPConnection("127.0.0.1", server.port, timeout=60))


def send(connection, token, key, job="count", query=""):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
    connection.request("POST", TRIGGER.format(job) + query, headers=headers)


def receive(connection):
    body = json.load(connection.getresponse())
    return body["code"], body["data"]


def trigger(server, *arguments, **options):
    with connect(server) as connection:
        send(connection, *arguments, **options)
        return receive(connection)


@contextmanager
def flood(server, token, connections):
    """Triggers, each with a new key, until the block or the server ends. Yields their answers."""
    answers, numbers, done = {}, itertools.count(), threading.Event()

    def pour():
        with connect(server) as connection, suppress(OSError, HTTPException):
            while not done.is_set():
                send(connection, token, key := f"flood-{next(numbers):06}")
                answers[key] = receive(connection)

    with ThreadPoolExecutor(connections) as pool:
        pouring = [pool.submit(pour) for _ in range(connections)]
        try:
            yield answers
        finally:
            done.set()
    for each in pouring:
        each.result()


def test_200_triggers_with_one_key_over_two_servers_run_the_job_once(home, gate, issued, tmp_path):
    with serve(home) as one, serve(home) as other, ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for server in [one, other] * 100]
        together = threading.Barrier(len(connections))

        def race(connection):
            together.wait(60)
            send(connection, issued.token, "order-0001")
            return receive(connection)

        with ThreadPoolExecutor(len(connections)) as pool:
            answers = list(pool.map(race, connections))
        assert Counter(status for status, _ in answers) == {202: 1, 200: 199}
        [execution] = gate.executions.list()
        assert {data["id"] for _, data in answers} == {execution.id}
        assert ended(gate, execution).status == "SUCCESS"
        assert (one.stop(), other.stop()) == (0, 0)
    assert lines(tmp_path / "runs") == [execution.id]


def test_what_was_accepted_survives_kill_9_and_then_runs(home, gate, issued, tmp_path):
    with serve(home, "--no-worker") as server, flood(server, issued.token, 4) as answers:
        eventually(lambda: len(answers) >= 20)
        server.kill()
    assert {status for status, _ in answers.values()} == {202}
    assert not (tmp_path / "runs").exists()
    with serve(home, port=server.port) as server:
        for key, (_, first) in answers.items():
            status, again = trigger(server, issued.token, key)
            assert (status, again["id"]) == (200, first["id"])
        stored = gate.executions.list(limit=10_000)
        assert {ended(gate, execution).status for execution in stored} == {"SUCCESS"}
    assert sorted(lines(tmp_path / "runs")) == sorted(execution.id for execution in stored)


def test_revoke_gets_through_a_saturated_server(home, cli, issued):
    with serve(home, "--no-worker") as server, flood(server, issued.token, 32) as answers:
        eventually(lambda: len(answers) >= 200)
        assert cli.json("tokens", "revoke", issued.key_id)["status"] == "REVOKED"
        assert trigger(server, issued.token, "order-0001") == (401, None)
    assert {status for status, _ in answers.values()} <= {202, 401}


def test_a_key_outlives_rotation_but_not_revocation_and_no_secret_is_kept(home, cli, issued):
    key = "a-key-that-is-not-kept"
    hostile = {"WEB_CONCURRENCY": "3", "FORWARDED_ALLOW_IPS": "*"}
    with serve(home, env=hostile) as server, connect(server) as connection:
        send(connection, issued.token, key, query=f"?wait=30&token={issued.token}")
        status, first = receive(connection)
        assert (status, first["status"]) == (202, "SUCCESS")
        rotated = cli.json("tokens", "rotate", issued.key_id)
        cli.text("jobs", "disable", "count")
        send(connection, rotated["token"], key)
        assert receive(connection) == (200, first)
        cli.text("tokens", "revoke", rotated["keyId"])
        for token in rotated["token"], issued.token:
            send(connection, token, key)
            assert receive(connection) == (401, None)
        connection.sock.sendall(f"BAD {issued.token}\r\n\r\n".encode())
        assert b"400 Bad Request" in connection.sock.recv(4096)
        files = [path.read_bytes() for path in home.glob("oncegate.db*")]
        assert server.stop() == 0
    assert [event["pid"] for event in server.events("serving")] == [server.pid]
    assert all(json.loads(line)["level"] == "info" for line in server.log.splitlines())
    kept = b"".join([*files, server.log.encode()])
    assert issued.key_id.encode() in b"".join(files)
    for secret in issued.token[27:], rotated["token"][27:], (home / "peppers").read_text(), key:
        assert secret.strip().encode() not in kept


def test_sigterm_answers_held_requests_and_lets_runs_end(home, gate, issued, tmp_path):
    with serve(home) as server, connect(server) as connection:
        send(connection, issued.token, "order-0001", "linger", "?wait=50")
        lines(tmp_path / "runs")
        server.popen.terminate()
        status, execution = receive(connection)
        assert (status, execution["status"]) == (202, "RUNNING")
        server.wait_until(lambda: server.events("draining"))
        (tmp_path / "go").touch()
        assert server.popen.wait(60) == 0
    with worker(home):
        assert gate.executions.wait(execution["id"], timeout=60).status == "SUCCESS"


def test_real_tls_and_the_time_limits(home, cli, issued):
    cert, key = cli.json("tls", "self-signed", "--host", "127.0.0.1").values()
    trusting = ssl.create_default_context(cafile=cert)
    trusting.verify_flags |= ssl.VERIFY_X509_STRICT
    with serve(home, "--tls-cert", cert, "--tls-key", key) as server, ExitStack() as stack:

        def dial(tls):
            wire = socket.create_connection(("127.0.0.1", server.port), timeout=45)
            if tls:
                wire = trusting.wrap_socket(wire, server_hostname="127.0.0.1")
            return stack.enter_context(wire)

        no_handshake, silent, slow, large = dial(False), dial(True), dial(True), dial(True)
        slow.sendall(b"GET /healthz HTTP/1.1\r\nHost: ")
        large.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 70_000 + b"\r\n\r\n")
        with closing(HTTPSConnection("127.0.0.1", server.port, context=trusting)) as connection:
            send(connection, issued.token, "order-0001")
            assert receive(connection)[0] == 202
            connection.request("GET", "/login")
            assert "Secure" in connection.getresponse().getheader("Set-Cookie")
        with pytest.raises((OSError, HTTPException)):
            trigger(server, issued.token, "in-the-clear")
        for wire, message in (large, "headers_too_large"), (slow, "request_timeout"):
            response = HTTPResponse(wire)
            response.begin()
            assert json.load(response)["message"] == message
        assert [wire.recv(1) for wire in (no_handshake, silent, slow, large)] == [b""] * 4


def test_a_unix_socket_takes_over_from_a_dead_server(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("gate.sock")
    with Process(home, "serve", "--socket", "gate.sock") as server:
        server.wait_until(lambda: server.events("serving"))
        with httpx2.Client(transport=httpx2.HTTPTransport(uds="gate.sock"), timeout=60) as client:
            assert client.get("http://gate/openapi/v1/jobs").status_code == 401
        assert server.stop() == 0


def test_several_processes_share_an_app_and_a_limit_and_end_together(home, gate, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    token = gate.tokens.create("ci", scopes="jobs:trigger", groups="default", trigger_limit=2).token
    with Redis() as redis:
        options = {"cwd": tmp_path, "env": {"ONCEGATE_REDIS_URL": redis.url}}
        with serve(home, "--workers", 2, "--app", "shop:gate", **options) as server:

            def children(count):
                server.wait_until(lambda: len(server.events("serving")) == count)
                return [event["pid"] for event in server.events("serving")]

            firsts = children(2)
            for key in "order-0001", "order-0002":
                assert trigger(server, token, key, "where", "?wait=30")[1]["status"] == "SUCCESS"
            assert set(map(int, lines(tmp_path / "pids", 2))) <= set(firsts)
            for child in firsts:
                os.kill(child, signal.SIGKILL)
            everyone = children(4)
            assert trigger(server, token, "order-0003", "where")[0] == 429
            assert server.stop() == 0
            assert not any(map(alive, everyone))
        with serve(home, "--workers", 2, **options) as server:
            orphans = children(2)
        eventually(lambda: not any(map(alive, orphans)))


def test_a_worker_runs_an_apps_jobs_and_a_second_ctrl_c_does_not_wait(home, gate, issued, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    with worker(home, "--app", "shop:gate", cwd=tmp_path) as process:
        ended(gate, gate.trigger("where"))
        assert lines(tmp_path / "pids") == [str(process.pid)]
        gate.trigger("linger")
        lines(tmp_path / "runs")
        process.popen.send_signal(signal.SIGINT)
        process.wait_until(lambda: process.events("draining"))
        process.popen.send_signal(signal.SIGINT)
        assert process.popen.wait(60) == -signal.SIGINT
    assert "Traceback" not in process.log
