"""A mounted gate under the real uvicorn and gunicorn."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

import httpx2
import pytest

from tests.support.logins import device_headers
from tests.support.processes import environment
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, ended, lines

HOST = """
import asyncio, logging, multiprocessing, pathlib
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
from oncegate import Gate

logging.basicConfig(filename="host.log", level=logging.INFO)
gate = Gate.open()

@gate.job
def pools() -> None:
    for _ in range(10):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(abs, [-1, -2])

async def slow(request):
    pathlib.Path("slow").write_text("began\\n")
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.02)
    return Response()

app = Starlette(routes=[Route("/slow", slow), Mount("/gate", gate.app)], lifespan=gate.lifespan)
"""
SERVERS = {
    "uvicorn": "uvicorn host:app --fd {}",
    "gunicorn": "gunicorn host:app -w 2 -k uvicorn.workers.UvicornWorker -b fd://{}",
}


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


@contextmanager
def hosted(server, home, folder):
    (folder / "host.py").write_text(HOST)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-m", *SERVERS[server].format(listener.fileno()).split()],
            cwd=folder,
            env=environment({"ONCEGATE_HOME": str(home), "HOME": str(folder)}),
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        url = "http://{}:{}".format(*listener.getsockname())
    try:
        with httpx2.Client(base_url=url, timeout=90) as client:
            yield process, client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize("server", SERVERS)
def test_sigterm_ends_held_requests_and_claiming_and_runs_drain(
    server, home, gate, apply, tmp_path
):
    apply(f"""
        [jobs.linger]
        command = 'echo started >> runs; {UNTIL_GO}'
        [jobs.late]
        command = 'true'
        [jobs.scan]
        device = true
    """)
    device = gate.devices.issue("till", jobs="scan")
    headers = device_headers(device) | {"Idempotency-Key": "claim-0001"}
    log = tmp_path / "host.log"
    with ThreadPoolExecutor() as pool, hosted(server, home, tmp_path) as (process, client):
        assert client.get("/gate/healthz").status_code == 200
        assert ended(gate, gate.trigger("pools")).status == "SUCCESS"
        if server == "gunicorn":
            eventually(lambda: log.read_text().count("limits_not_shared") == 2, 90)
        else:
            assert "limits_not_shared" not in log.read_text()
        running = gate.trigger("linger")
        lines(tmp_path / "runs")
        slow = pool.submit(client.get, "/slow")  # It keeps the server from ending the lifespan.
        lines(tmp_path / "slow")
        held = pool.submit(client.post, "/gate/api/v1/device/claims?wait=50", headers=headers)
        eventually(lambda: gate.devices.list()[0].last_seen_at)

        process.terminate()
        assert held.result(25).status_code == 204
        workers = 2 if server == "gunicorn" else 1
        eventually(lambda: log.read_text().count('"draining"') == workers)
        late = gate.trigger("late")
        assert gate.executions.wait(late.id, timeout=1.5).status == "ACCEPTED"

        (tmp_path / "go").touch()
        assert slow.result().status_code == 200
        process.wait(60)
    assert gate.executions.show(running.id).status == "SUCCESS"
