"""The admin and device doors of a real server."""

import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
import pytest

from tests.support import processes
from tests.support.docs import ROOT
from tests.support.logins import PASSWORD, device_headers, post_login
from tests.support.waiting import eventually


@pytest.fixture
def clock():
    return None  # the server goes by the real one


@pytest.fixture
def till(gate, apply):
    apply('[jobs.scan]\ndevice = true\nparams.seconds = { type = "number" }')
    return gate.devices.issue("till", jobs="scan")


def test_over_real_tls_the_cookies_are_secure(gate, home):
    gate.users.create("ada", role="admin", password=PASSWORD)
    processes.run(home, "tls", "self-signed", "--host", "127.0.0.1")
    cert, key = home / "tls-cert.pem", home / "tls-key.pem"
    with (
        processes.serve(home, "--tls-cert", cert, "--tls-key", key) as server,
        httpx2.Client(
            base_url=server.url, verify=ssl.create_default_context(cafile=cert), timeout=60
        ) as client,
    ):
        assert post_login(client).status_code == 303
        assert {cookie.name: cookie.secure for cookie in client.cookies.jar} == {
            f"{prefix}oncegate_{name}": True
            for prefix in ("", "__Host-")
            for name in ("session", "csrf")
        }
        assert client.get("/api/v1/admin/me").status_code == 200


def test_the_example_agent_does_its_work_and_stops_when_cancelled(gate, home, till):
    with processes.serve(home) as server:
        env = {"GATE_URL": server.url, "DEVICE_ID": till.id, "DEVICE_SECRET": till.secret}
        command = [sys.executable, ROOT / "docs/examples/device_agent.py"]
        with subprocess.Popen(command, env=os.environ | env) as agent:
            try:
                done = gate.executions.wait(gate.trigger("scan").id, timeout=60)
                slow = gate.trigger("scan", params={"seconds": 600}).id
                eventually(lambda: gate.executions.show(slow).status == "RUNNING")
                gate.executions.cancel(slow)
                assert gate.executions.wait(slow, timeout=60).status == "CANCELLED"
                gate.devices.revoke(till.id)
                assert agent.wait(60) == 1
            finally:
                agent.kill()
    assert (done.status, done.output) == ("SUCCESS", "Done.")
    assert [each.file_name for each in done.evidence] == ["receipt.txt"]
    assert till.secret not in server.log


def test_a_device_that_hangs_up_leaves_neither_a_claim_nor_a_file(gate, runtime, home, till):
    def begin(path, more):
        lines = [f"POST /api/v1/device/{path} HTTP/1.1", "Host: gate"]
        lines += [f"{name}: {value}" for name, value in (device_headers(till) | more).items()]
        connection = socket.create_connection(("127.0.0.1", server.port))
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return connection

    def drafts():
        return list(runtime.settings.evidence_dir.rglob("*.draft"))

    key = {"Idempotency-Key": "claim-0001"}
    with processes.serve(home) as server:
        with begin("claims?wait=50", key):
            eventually(lambda: gate.devices.list()[0].last_seen_at)
        eventually(lambda: server.events("request"))
        waiting = gate.trigger("scan").id
        url, headers = f"{server.url}/api/v1/device/claims", device_headers(till)
        claimed = httpx2.post(url, headers=headers | {"Idempotency-Key": "claim-0002"}, timeout=60)
        assert claimed.json()["data"]["id"] == waiting
        kind = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": "9999"}
        with begin(f"executions/{waiting}/evidence", kind):
            eventually(drafts)
        eventually(lambda: not drafts())


def test_no_request_that_starts_after_an_ending_gets_in(gate, home, till):
    gate.users.create("ada", role="admin", password=PASSWORD)

    def race(ask, end):
        """The statuses of requests that were sent before *end* returned, and of those after."""
        before, after, ended = [], [], []

        def hammer():
            while len(after) < 12 and len(before) < 5000:
                (after if ended else before).append(ask().status_code)

        with ThreadPoolExecutor(3) as threads:
            runs = [threads.submit(hammer) for _ in range(3)]
            eventually(lambda: before)
            ended.append(end())
            [run.result() for run in runs]
        assert (200 in before, set(after)) == (True, {401})

    with processes.serve(home) as server, httpx2.Client(base_url=server.url, timeout=60) as client:
        for end in (
            lambda: client.post("/logout", data={"csrf_token": client.cookies["oncegate_csrf"]}),
            lambda: gate.users.set_password("ada", PASSWORD),
            lambda: gate.users.disable("ada"),
        ):
            cookie = {
                "Cookie": f"oncegate_session={post_login(client).cookies['oncegate_session']}"
            }
            race(partial(client.get, "/api/v1/admin/me", headers=cookie), end)
        me = partial(client.get, "/api/v1/device/me", headers=device_headers(till))
        race(me, lambda: gate.devices.disable(till.id))
        gate.devices.enable(till.id)
        race(me, lambda: gate.devices.revoke(till.id))
