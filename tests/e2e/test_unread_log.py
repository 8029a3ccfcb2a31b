"""A server whose stderr is a pipe that nothing reads."""

import json
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection

import pytest

from tests.support.hosts import bearer
from tests.support.processes import environment
from tests.support.working import ended

WITH_LITTLE_ROOM = """
import runpy
from oncegate.adapters.telemetry import backlog
backlog.ROOM = 50
runpy.run_module("oncegate", run_name="__main__")
"""


@pytest.fixture
def clock():
    return partial(datetime.now, UTC)


def test_it_serves_on_runs_jobs_counts_what_it_drops_and_can_stop(home, gate, apply):
    apply('[jobs.report]\ncommand = "true"')
    headers = bearer(gate.tokens.create("prometheus", scopes="metrics:read"))
    command = sys.executable, "-c", WITH_LITTLE_ROOM, "--home", home, "serve", "--port", "0"
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as server:
        try:
            address = json.loads(server.stderr.readline())["url"].removeprefix("http://")
            with closing(HTTPConnection(address, timeout=60)) as connection:
                for _ in range(1500):
                    connection.request("GET", "/healthz")
                    assert connection.getresponse().read()
                connection.request("GET", "/metrics", headers=headers)
                metrics = connection.getresponse().read().decode().splitlines()
            [dropped] = [each for each in metrics if each.startswith("oncegate_log_lines_dropped")]
            assert float(dropped.split()[-1]) > 500
            assert ended(gate, gate.trigger("report")).status == "SUCCESS"
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()
