"""Reads, triggers and memory, beside a bare route and the peers."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.tools.benchmarks.bench import Row, each
from tests.tools.benchmarks.homes import Home

READ, TRIGGER = "Authenticated read", "Durable trigger"


def measure(bench):
    home, stored = Home(bench), bench.scaled(100_000)
    bearers, execution = home.bearers(stored), home.gate.trigger("parked").id
    with ExitStack() as stack:
        gate = stack.enter_context(bench.gate(home.path))
        bare = stack.enter_context(bench.uvicorn(sys.executable, "bare:app"))
        gets = [reads(bench, gate, execution, bearers), bench.load(bare.url, bearers)]
        posts = [triggers(bench, gate, bearers), bench.load(bare.url, bearers, "POST")]
        if bench.peers:
            gets.append(_drf_api_key(bench, stack, stored))
            posts.append(_idempotency_header(bench, stack, bearers))

        ours, *others = (each(results, "rate") for results in bench.alternate(*gets))
        names = ("bare route", 0.5), ("djangorestframework-api-key", 10)
        for (name, goal), theirs in zip(names, others, strict=False):
            yield Row(READ, name, ours, theirs, "/s", goal)

        ours, *others = bench.alternate(*posts)
        names = ("bare route", 0.2), ("asgi-idempotency-header", 5)
        for (name, goal), theirs in zip(names, others, strict=False):
            yield Row(TRIGGER, name, each(ours, "rate"), each(theirs, "rate"), "/s", goal)
        tails = each(ours, "p99"), each(others[0], "p99")
        yield Row(f"{TRIGGER}, p99", "bare route", *tails, "ms", 6, at_most=True)
        yield Row(
            "Peak memory", "bare route", [_peak(gate)], [_peak(bare)], "MB", 2.6, at_most=True
        )


def reads(bench, gate, execution, bearers):
    return bench.load(f"{gate.url}/openapi/v1/executions/{execution}", bearers)


def triggers(bench, gate, bearers, **options):
    return bench.load(f"{gate.url}/openapi/v1/jobs/parked/executions", bearers, "POST", **options)


def _drf_api_key(bench, stack, stored):
    keys = bench.run(bench.peers / "python", "-m", "with_drf_api_key", stored).split()
    command = bench.peers / "gunicorn", "--bind", "127.0.0.1:PORT", "with_drf_api_key:app"
    server = stack.enter_context(bench.server(*command))
    return bench.load(server.url, [f"Api-Key {key}" for key in keys[:: max(stored // 1000, 1)]])


def _idempotency_header(bench, stack, bearers):
    flags = "--bind", "127.0.0.1", "--port", "PORT", "--logfile", "redis.log", "--save", ""
    durable = "--appendonly", "yes", "--appendfsync", "always"
    redis = stack.enter_context(bench.server("redis-server", *flags, *durable))
    app, url = "with_idempotency_header:app", f"redis://127.0.0.1:{redis.port}"
    server = stack.enter_context(bench.uvicorn(bench.peers / "python", app, REDIS=url))
    return bench.load(server.url, bearers, "POST")


def _peak(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
