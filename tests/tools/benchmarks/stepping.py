"""How soon a step starts after the one before it, beside a trigger to an idle server."""

import http.client
import json
import time
from contextlib import closing
from functools import partial
from statistics import median

from tests.tools.benchmarks.bench import CORES, Row, measured
from tests.tools.benchmarks.homes import JOBS, Home

HAND_OVER = """
import time

def hand_over():
    time.sleep(0.05)  # so that the worker is as idle as it is for a trigger
    return {"sent": time.monotonic()}
"""
PAIR = """
[jobs.hand-over]
python = "relay:hand_over"

[jobs.pair]
steps.first.job = "hand-over"
steps.second = { job = "arrive", after = "first", params.sent.from = "steps.first.sent" }
"""


def measure(bench):
    home = Home(bench, JOBS + PAIR)
    (home.path / "relay.py").write_text(HAND_OVER)
    [bearer] = home.bearers(1)

    def delay(connection, job):
        time.sleep(0.05)
        params = {"sent": time.monotonic()} if job == "arrive" else {}
        headers = {"Authorization": bearer, "Content-Type": "application/json"}
        headers["Idempotency-Key"] = str(time.time_ns())
        path = f"/openapi/v1/jobs/{job}/executions"
        connection.request("POST", path, json.dumps({"params": params}), headers)
        connection.getresponse().read()
        return measured(gate)

    def delays(job):
        with closing(http.client.HTTPConnection("127.0.0.1", gate.port)) as connection:
            connection.connect()
            return median(delay(connection, job) for _ in range(bench.scaled(30)))

    with bench.gate(home.path, cores=CORES) as gate:
        steps, triggers = bench.alternate(partial(delays, "pair"), partial(delays, "arrive"))
    yield Row(
        "One step's end to the next's start", "an idle trigger", steps, triggers, "ms", 2, True
    )
