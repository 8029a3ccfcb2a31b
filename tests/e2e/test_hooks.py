"""Hooks on real servers: a real Alertmanager, racing deliveries, and large unproven bodies."""

import json
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import psutil
import pytest

from oncegate import Gate
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.entrypoints.http.hook.bodies import TOTAL
from tests.support.docs import blocks
from tests.support.processes import serve
from tests.support.races import at_once
from tests.support.senders import github
from tests.support.waiting import eventually, free_port

JOBS = '[jobs.deploy]\ncommand = "true"\non = { hook = "shop" }'


@pytest.fixture
def gate(home):
    with Gate.open(home, worker=False) as gate:
        yield gate


@pytest.fixture
def client():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


def test_fifty_copies_to_two_servers_and_one_after_a_kill_start_once(gate, home, apply, client):
    apply(JOBS)
    hook, body = gate.hooks.create("shop", provider="github"), b'{"after": "beef"}'

    def send(server):  # Each copy has a new delivery id.
        answer = client.post(
            server.url + hook.path, content=body, headers=github(hook.secret, body)
        )
        return answer.json()["data"]["outcome"]

    with serve(home) as one, serve(home) as two:  # Leaving the block kills them.
        outcomes = at_once(*[partial(send, one), partial(send, two)] * 25)
    with serve(home) as three:
        outcomes.append(send(three))
    assert (sorted(outcomes), len(gate.executions.list())) == (["repeat"] * 50 + ["started"], 1)
    assert hook.secret not in one.log + two.log


def test_twenty_unproven_bodies_stay_under_the_cap_while_others_are_served(
    gate, home, apply, client
):
    apply(JOBS)
    hook = gate.hooks.create("shop", provider="github")
    token = gate.tokens.create("ci", scopes="jobs:trigger", jobs="deploy").token
    head = f"POST {hook.path} HTTP/1.1\r\nHost: gate\r\nContent-Length: {MAX_BODY}\r\n\r\n"
    almost_all = bytes(MAX_BODY - 1)

    def upload(_):
        connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        with suppress(ConnectionError):
            connection.sendall(head.encode())
            connection.sendall(almost_all)
        return connection

    def finish(connection):
        with connection:
            with suppress(ConnectionError):
                connection.sendall(b"0")
            return int(connection.recv(12).split()[1])

    def serves_others(n):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": f"request-{n}"}
        trigger = client.post(f"{server.url}/openapi/v1/jobs/deploy/executions", headers=headers)
        body = json.dumps({"n": n}).encode()
        sent = client.post(server.url + hook.path, content=body, headers=github(hook.secret, body))
        return (trigger.status_code, sent.status_code) == (202, 200)

    with serve(home, "--no-worker") as server, ThreadPoolExecutor(20) as threads:
        assert serves_others(0)
        before = psutil.Process(server.pid).memory_info().rss
        uploads = threads.map(upload, range(20))
        assert serves_others(1)
        held = list(uploads)
        assert serves_others(2)
        statuses = set(threads.map(finish, held))
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
        assert 503 in statuses <= {401, 408, 503}
        assert int(peak[1]) * 1024 - before < TOTAL + 16 * 2**20  # with the sockets' buffers


@pytest.mark.skipif(not shutil.which("prometheus-alertmanager"), reason="needs Alertmanager")
def test_alertmanager_starts_the_manuals_job_once_for_each_alert(
    gate, home, apply, client, tmp_path
):
    examples = {block.language: block.text for block in blocks("hooks.md")}
    apply(examples["toml"])
    hook, address = (
        gate.hooks.create("monitoring", provider="alertmanager"),
        f"127.0.0.1:{free_port()}",
    )
    (tmp_path / "secret").write_text(hook.secret + "\n")

    def fire(service):
        alert = {"labels": {"alertname": "Down", "service": service}}
        with suppress(httpx2.TransportError):
            return client.post(f"http://{address}/api/v2/alerts", json=[alert]).is_success

    def started():
        return sorted(gate.executions.show(e.id).params["service"] for e in gate.executions.list())

    with serve(home) as server:
        receivers = examples["yaml"].replace(
            "https://gate.example.com/hooks/ID", server.url + hook.path
        )
        (tmp_path / "alertmanager.yml").write_text(
            "route: {receiver: oncegate, group_wait: 0s, group_interval: 200ms}\n"
            + receivers.replace("/etc/alertmanager/oncegate-secret", str(tmp_path / "secret"))
        )
        command = [
            "prometheus-alertmanager",
            f"--config.file={tmp_path}/alertmanager.yml",
            f"--storage.path={tmp_path}/data",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]
        with subprocess.Popen(command) as alertmanager:
            try:
                eventually(partial(fire, "web"))
                assert eventually(started) == ["web"]
                assert fire("api")  # The next notification holds both alerts.
                eventually(lambda: "api" in started())
            finally:
                alertmanager.kill()
    assert started() == ["api", "web"]
    assert {each.outcome for each in gate.hooks.deliveries("monitoring")[0].verdicts} >= {"repeat"}
