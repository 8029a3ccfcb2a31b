"""How fast work gets done, beside huey, Procrastinate and `subprocess.run`."""

import http.client
import json
import subprocess
import time
from functools import partial
from statistics import median

from tests.benchmarks.bench import CORES, Row, measured, oncegate
from tests.benchmarks.homes import Home
from tests.support.services import Postgres
from tests.support.waiting import eventually

PAUSE = 0.1


class DurablePostgres(Postgres):
    def command(self):
        return [*super().command(), "-c", "fsync=on"]


def measure(bench):
    home = Home(bench)
    ours, raw = bench.alternate(partial(_commands, bench, home), partial(_subprocesses, bench))
    yield Row("Command jobs", "subprocess.run", ours, raw, "/s", 0.6)
    if bench.peers:
        huey = (partial(_huey, bench, threads) for threads in (1, 8))
        ours, *theirs = bench.alternate(partial(drain, bench, home), *huey)
        yield Row("Draining no-op Python jobs", "huey", ours, max(theirs, key=median), "/s", 2)
        yield from _starts(bench, Home(bench))


def drain(bench, home):
    count = bench.scaled(10_000)
    home.queue("tick", count)
    with bench.process(*oncegate(home.path), "worker", COUNT=count) as worker:
        return measured(worker)


def _huey(bench, threads):
    count = bench.scaled(10_000)
    bench.run(bench.peers / "python", "-c", "import with_huey; with_huey.fill()", COUNT=count)
    command = bench.peers / "huey_consumer", "with_huey.huey", "--workers", threads
    with bench.process(*command, COUNT=count) as consumer:
        return measured(consumer)


def _commands(bench, home):
    count, executions = bench.scaled(2000), home.gate.executions
    home.queue("true", count)
    with bench.process(*oncegate(home.path), "worker"):
        eventually(lambda: time.sleep(0.2) or executions.list(limit=1)[0].end_time, 120)
    done = executions.list(limit=count)
    assert {each.status for each in done} == {"SUCCESS"}
    took = max(each.end_time for each in done) - min(each.start_time for each in done)
    return count / took.total_seconds()


def _subprocesses(bench):
    count, started = bench.scaled(2000), time.perf_counter()
    for _ in range(count):
        subprocess.run(["/bin/true"], check=True)
    return count / (time.perf_counter() - started)


def _starts(bench, home):
    """From just before the caller's call to the first line of the job, on an idle system."""
    count, [bearer] = bench.scaled(30), home.bearers(1)

    def delays(process, send):
        for _ in range(count):
            time.sleep(PAUSE)
            send()
        return median(measured(process) for _ in range(count))

    def over_http():
        body = json.dumps({"params": {"sent": time.monotonic()}})
        headers = {"Authorization": bearer, "Content-Type": "application/json"}
        headers["Idempotency-Key"] = str(time.time_ns())
        connection.request("POST", "/openapi/v1/jobs/arrive/executions", body, headers)
        connection.getresponse().read()

    def from_afar():
        home.gate.trigger("arrive", params={"sent": time.monotonic()})

    def procrastinate():
        script = f"import with_procrastinate as it; it.send({PAUSE})"
        bench.run(bench.peers / "python", "-c", script, COUNT=count, **environ)
        return median(measured(worker) for _ in range(count))

    with DurablePostgres() as postgres:
        environ = {"POSTGRES": postgres.url()}
        program = bench.peers / "procrastinate", "--app", "with_procrastinate.app"
        bench.run(*program, "schema", "--apply", **environ)
        with (
            bench.process(*program, "worker", **environ) as worker,
            bench.gate(home.path, cores=CORES) as gate,
        ):
            connection = http.client.HTTPConnection("127.0.0.1", gate.port)
            near, theirs, far = bench.alternate(
                lambda: connection.connect() or delays(gate, over_http),
                procrastinate,
                partial(delays, gate, from_afar),
            )
    yield Row("Trigger to start, idle", "Procrastinate", near, theirs, "ms", 0.5, at_most=True)
    yield Row("The same, triggered by another process", "Procrastinate", far, theirs, "ms")
