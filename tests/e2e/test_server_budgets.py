"""`serve`, with more connections and unread answers than it has room for."""

import json
import socket
import ssl
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection

import psutil
import pytest

from oncegate.adapters.certificates import self_signed
from tests.support.hosts import bearer
from tests.support.processes import PROGRAM, serve
from tests.support.working import ended

MB = 2**20


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


def limited(limits):
    return "prlimit", f"--nofile={limits}", *PROGRAM


def test_the_limit_on_open_files_is_raised_but_not_for_commands(home, gate, apply, tmp_path):
    (script := tmp_path / "windows.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    apply("""
        [jobs.limit]
        command = "ulimit -Sn"
        [jobs.missing]
        command = ["no-such-program"]
        [jobs.windows]
        command = ["./windows.sh"]
    """)
    with serve(home, program=limited("256:4096")) as server:
        assert psutil.Process(server.pid).rlimit(psutil.RLIMIT_NOFILE) == (4096, 4096)
        assert ended(gate, gate.trigger("limit")).output == "256\n"
        assert "could not start" in ended(gate, gate.trigger("missing")).reason
        assert "CRLF" in ended(gate, gate.trigger("windows")).reason


@pytest.mark.parametrize("tls", [False, True], ids=["slow heads", "slow handshakes"])
def test_a_flood_of_connections_leaves_room_for_jobs_and_newcomers(
    home, gate, apply, tmp_path, tls
):
    apply('[jobs.report]\ncommand = "true"')
    issued = gate.tokens.create("ci", scopes="jobs:read", jobs="report")
    flags, connect = (), HTTPConnection
    if tls:
        cert, key = self_signed(["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
        (tmp_path / "both.pem").write_text(cert + key.value)
        flags = "--tls-cert", tmp_path / "both.pem", "--tls-key", tmp_path / "both.pem"
        connect = partial(HTTPSConnection, context=ssl.create_default_context(cadata=cert))

    def status(path, **options):
        with closing(connect("127.0.0.1", server.port, timeout=60)) as connection:
            connection.request("GET", path, **options)
            return connection.getresponse().status

    with serve(home, *flags, program=limited("256:256")) as server, ExitStack() as flood:
        for _ in range(400):
            wire = flood.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            wire.sendall(b"" if tls else b"GET /healthz HTTP/1.1\r\n")
        server.wait_until(lambda: server.events("connections_dropped"))
        assert status("/healthz") == status("/openapi/v1/jobs", headers=bearer(issued)) == 200
        gate.tokens.revoke(issued.key_id)
        assert status("/openapi/v1/jobs", headers=bearer(issued)) == 401
        assert ended(gate, gate.trigger("report")).status == "SUCCESS"
        assert psutil.Process(server.pid).num_fds() < 240
        assert not server.events("library")


def test_unread_answers_take_little_memory_and_can_still_be_read(home, gate, apply):
    apply('[jobs.zeros]\ncommand = "head -c 1000000 /dev/zero"\nshare_output = true')
    issued = gate.tokens.create("ci", scopes="executions:read", jobs="zeros", read_limit=1000)
    with serve(home) as server, ExitStack() as stack:
        execution = ended(gate, gate.trigger("zeros"))
        request = (
            f"GET /openapi/v1/executions/{execution.id} HTTP/1.1\r\n"
            f"Authorization: Bearer {issued.token}\r\n\r\n"
        )
        process, wires = psutil.Process(server.pid), []
        before = process.memory_info().rss
        for _ in range(40):
            wires.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
            wires[-1].sendall(request.encode())
            assert wires[-1].recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        assert process.memory_info().rss - before < 30 * MB  # Whole, they would take 240.
        with HTTPResponse(wires[0]) as response:
            response.begin()
            assert json.load(response)["data"]["output"] == execution.output
