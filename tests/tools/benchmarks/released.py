"""Reads, triggers and draining on both databases, beside an earlier commit on today's libraries."""

import json
import secrets
import shutil
import sys
from contextlib import ExitStack
from functools import partial

from tests.fixtures.release import Release
from tests.tools.benchmarks import serving
from tests.tools.benchmarks.bench import HERE, Row, each, measured, oncegate
from tests.tools.benchmarks.homes import DurablePostgres

COMMIT, GOAL = "5d88697", 0.9


def measure(bench):
    (folder := bench.folder / "release").mkdir()
    Release.extract(folder, COMMIT)
    programs = {}, {"PYTHONPATH": f"{folder}:{HERE / 'subjects'}"}
    yield from _compare(bench, programs, "SQLite", None)
    with DurablePostgres() as postgres:
        yield from _compare(bench, programs, "PostgreSQL", postgres)


def _compare(bench, programs, database, postgres):
    with ExitStack() as stack:
        ours, theirs = (_loads(bench, stack, postgres, program) for program in programs)
        for work, *pair in zip((serving.READ, serving.TRIGGER), ours, theirs, strict=True):
            rates = (each(results, "rate") for results in bench.alternate(*pair))
            yield Row(f"{work}, on {database}", f"commit {COMMIT}", *rates, "/s", GOAL)
    rates = bench.alternate(*(_draining(bench, postgres, program) for program in programs))
    yield Row(f"Draining, on {database}", f"commit {COMMIT}", *rates, "/s", GOAL)


def _home(bench, postgres, program, tokens=0, queued=0):
    """Each program makes its own home, because their schemas may differ."""
    home, script = bench.folder / secrets.token_hex(4), HERE / "subjects" / "small_home.py"
    environ = program | ({"ONCEGATE_DATABASE": postgres.empty()} if postgres else {})
    made = bench.run(sys.executable, script, home, tokens, queued, **environ)
    return home, environ, *json.loads(made)


def _loads(bench, stack, postgres, program):
    home, environ, execution, bearers = _home(bench, postgres, program, tokens=bench.scaled(1000))
    gate = stack.enter_context(bench.gate(home, **environ))
    return serving.reads(bench, gate, execution, bearers), serving.triggers(bench, gate, bearers)


def _draining(bench, postgres, program):
    """A measure that drains a new copy of one full queue."""
    count = bench.scaled(1500)
    full, environ, *_ = _home(bench, postgres, program, queued=count)

    def drain(**environ):
        home = shutil.copytree(full, bench.folder / secrets.token_hex(4))
        if postgres:
            name = environ["ONCEGATE_DATABASE"].rpartition("/")[2]
            environ["ONCEGATE_DATABASE"] = postgres.empty(f"TEMPLATE {name}")
        with bench.process(*oncegate(home), "worker", COUNT=count, **environ) as worker:
            return measured(worker)

    return partial(drain, **environ)
