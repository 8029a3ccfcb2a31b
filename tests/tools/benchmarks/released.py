"""Reads and triggers, beside the release on the same libraries."""

import json
import secrets
import sys
from contextlib import ExitStack

from tests.fixtures.release import COMMIT, Release
from tests.tools.benchmarks import serving
from tests.tools.benchmarks.bench import HERE, Row, each


def measure(bench):
    (folder := bench.folder / "release").mkdir()
    Release.extract(folder)
    with ExitStack() as stack:
        ours, theirs = _loads(bench, stack), _loads(bench, stack, PYTHONPATH=folder)
        for work, *pair in zip((serving.READ, serving.TRIGGER), ours, theirs, strict=True):
            rates = (each(results, "rate") for results in bench.alternate(*pair))
            yield Row(work, f"the release, {COMMIT}", *rates, "/s", 1)


def _loads(bench, stack, **environ):
    home, script = bench.folder / secrets.token_hex(4), HERE / "subjects" / "small_home.py"
    made = bench.run(sys.executable, script, home, bench.scaled(1000), **environ)
    execution, bearers = json.loads(made)
    gate = stack.enter_context(bench.gate(home, **environ))
    return serving.reads(bench, gate, execution, bearers), serving.triggers(bench, gate, bearers)
