"""What a child that a Python job forks inherits from `serve`."""

import os
import signal
import socket
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import psutil
import pytest

from tests.support.processes import serve
from tests.support.working import ended, lines

JOBS = """
import multiprocessing, os, socket, time
from oncegate import Gate

gate = Gate.open(worker=False)
forking = multiprocessing.get_context("fork")

@gate.job
def pools() -> None:
    for _ in range(27):
        with forking.Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]

@gate.job
def terminated_at_once() -> None:
    for _ in range(20):
        (child := forking.Process(target=time.sleep, args=(120,))).start()
        child.terminate()
        child.join()
        assert child.exitcode == -15

@gate.job
def leave_a_child() -> None:
    with socket.create_server(("127.0.0.1", 0)) as own:
        if os.fork() == 0:
            with open("child", "w") as file:
                print(os.getpid(), own.getsockname()[1], file=file)
            time.sleep(120)
            os._exit(0)
"""


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


def test_a_jobs_children_end_on_sigterm_and_hold_none_of_the_servers_sockets(home, gate, tmp_path):
    (tmp_path / "forking.py").write_text(JOBS)
    with (
        serve(home, "--app", "forking:gate", cwd=tmp_path) as server,
        socket.create_connection(("127.0.0.1", server.port)) as client,
    ):
        for job in "pools", "terminated_at_once":
            assert ended(gate, gate.trigger(job)).status == "SUCCESS"
        with socket.create_connection(client.getpeername()) as second:
            second.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            assert second.recv(12) == b"HTTP/1.1 200"
            gate.trigger("leave_a_child")
            child, own_port = map(int, lines(tmp_path / "child"))
        try:
            held = {each.laddr.port for each in psutil.Process(child).net_connections()}
            assert held == {own_port}
            assert server.stop() == 0
            socket.create_server(("127.0.0.1", server.port)).close()
        finally:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
