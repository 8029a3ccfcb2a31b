"""How fast work gets done, beside huey, Procrastinate, `webhook` and `subprocess.run`."""

import http.client
import json
import subprocess
import time
from contextlib import closing
from functools import partial
from statistics import median

from tests.support.waiting import eventually
from tests.tools.benchmarks.bench import CORES, HERE, Row, measured, oncegate
from tests.tools.benchmarks.homes import DurablePostgres, Home

PAUSE = 0.1


def measure(bench):
    home = Home(bench)
    ours, raw = bench.alternate(partial(_commands, bench, home), partial(_subprocesses, bench))
    yield Row("Command jobs", "subprocess.run", ours, raw, "/s", 0.6)
    if bench.peers:
        rates = _beside_huey(bench, home, bench.scaled(3000))
        yield Row("Draining no-op Python jobs", "huey", *rates, "/s", 2)
        library = bench.folder / "slow_sync.so"
        bench.run("cc", "-shared", "-fPIC", "-o", library, HERE / "subjects" / "slow_sync.c")
        rates = _beside_huey(bench, home, bench.scaled(1000), LD_PRELOAD=library)
        yield Row("The same, with 1 ms more for each sync", "huey", *rates, "/s", 1.3)
        yield from _starts(bench, Home(bench))
        yield _round_trips(bench, Home(bench))


def drain(bench, home, count, **environ):
    home.queue("tick", count)
    command = *oncegate(home.path), "worker"
    with bench.process(*command, COUNT=count, **home.environ, **environ) as worker:
        return measured(worker)


def _beside_huey(bench, home, count, **environ):
    huey = (partial(_huey, bench, threads, count, **environ) for threads in (1, 8))
    ours, *theirs = bench.alternate(partial(drain, bench, home, count, **environ), *huey)
    return ours, max(theirs, key=median)


def _huey(bench, threads, count, **environ):
    bench.run(bench.peers / "python", "-c", "import with_huey; with_huey.fill()", COUNT=count)
    command = bench.peers / "huey_consumer", "with_huey.huey", "--workers", threads
    with bench.process(*command, COUNT=count, **environ) as consumer:
        return measured(consumer)


def _commands(bench, home):
    count, executions = bench.scaled(1000), home.gate.executions
    home.queue("true", count)
    with bench.process(*oncegate(home.path), "worker"):
        eventually(lambda: time.sleep(0.2) or executions.list(limit=1)[0].end_time, 120)
    done = executions.list(limit=count)
    assert {each.status for each in done} == {"SUCCESS"}
    took = max(each.end_time for each in done) - min(each.start_time for each in done)
    return count / took.total_seconds()


def _subprocesses(bench):
    count, started = bench.scaled(1000), time.perf_counter()
    for _ in range(count):
        subprocess.run(["/bin/true"], check=True)
    return count / (time.perf_counter() - started)


def _starts(bench, home):
    """From just before the caller's call to the first line of the job, on an idle system."""
    count, [bearer] = bench.scaled(20), home.bearers(1)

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
    work = "The same, triggered by another process"
    yield Row(work, "Procrastinate", far, theirs, "ms", 0.5, at_most=True)


def _round_trips(bench, home):
    """From a request to the answer that `/bin/true` has ended. `webhook` stores nothing."""
    hook = {
        "id": "true",
        "execute-command": "/bin/true",
        "include-command-output-in-response": True,
    }
    (bench.folder / "hooks.json").write_text(json.dumps([hook]))
    webhook, [bearer] = "webhook -hooks hooks.json -ip 127.0.0.1 -port PORT", home.bearers(1)

    def ask(connection, path, expected):
        time.sleep(PAUSE / 2)
        headers = {"Authorization": bearer, "Idempotency-Key": str(time.time_ns())}
        started = time.perf_counter()
        connection.request("POST", path, headers=headers)
        answer = connection.getresponse()
        assert answer.status < 300
        assert expected in answer.read()
        return (time.perf_counter() - started) * 1000

    def measure(server, path, expected=b""):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            return median(ask(connection, path, expected) for _ in range(bench.scaled(20)))

    with (
        bench.gate(home.path, cores=CORES) as gate,
        bench.server(*webhook.split(), cores=CORES) as peer,
    ):
        times = bench.alternate(
            partial(measure, gate, "/openapi/v1/jobs/true/executions?wait=10", b'"SUCCESS"'),
            partial(measure, peer, "/hooks/true"),
        )
    return Row("Request to a finished command, idle", "webhook", *times, "ms", 4, at_most=True)
