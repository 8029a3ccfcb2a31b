"""What a step or an item costs, beside a smaller workflow and DBOS. Each is an empty function."""

import time
from functools import partial

import httpx2

from tests.tools.benchmarks.bench import CORES, Row
from tests.tools.benchmarks.homes import JOBS, Home

NOTHING = '\n[jobs.nothing]\npython = "nothing:run"\nparams.n.type = "integer"\n'


def chain(count):
    after = (f'after = "s{number - 1}"' if number else "after = []" for number in range(count))
    return [f'steps.s{number} = {{ job = "nothing", {each} }}' for number, each in enumerate(after)]


def wide(count):
    return [f'steps.s{number}.job = "nothing"' for number in range(count)]


def items(count):
    keys = f'job = "nothing", for_each = {list(range(count))}, params.n.from = "item"'
    return [f"steps.each = {{ {keys} }}"]


DBOS = {
    chain: ("a DBOS step", "chain", 0.75),
    wide: ("a DBOS child workflow", "children", 0.1),
    items: ("a DBOS child workflow", "children", 0.1),
}
"""For each shape: its counterpart, its workflow in `with_dbos`, and the goal."""


def measure(bench):
    comparisons = [
        ("A step in a chain of {:,}", chain, 200, 20),
        ("A step of {:,} side by side", wide, 200, 20),
        ("An item of {:,}", items, bench.scaled(10_000), bench.scaled(1000)),
    ]
    lines = (
        line
        for _, shape, *counts in comparisons
        for count in counts
        for line in (f"[jobs.{shape.__name__}-{count}]", *shape(count))
    )
    home = Home(bench, JOBS + NOTHING + "\n".join(lines))
    (home.path / "nothing.py").write_text("def run(n=None):\n    pass\n")
    [bearer] = home.bearers(1)

    def milliseconds_each(http, shape, count):
        headers = {"Authorization": bearer, "Idempotency-Key": str(time.time_ns())}
        path = f"/openapi/v1/jobs/{shape.__name__}-{count}/executions?wait=50"
        while (ran := http.post(path, headers=headers).json()["data"])["endTime"] is None:
            pass
        assert ran["status"] == "SUCCESS", ran
        return ran["duration"] / count

    with (
        bench.gate(home.path, cores=CORES) as gate,
        httpx2.Client(
            base_url=f"http://127.0.0.1:{gate.port}", timeout=60, trust_env=False
        ) as http,
    ):
        milliseconds_each(http, chain, 20)  # The first run imports the function.
        for work, shape, many, few in comparisons:
            measures = [partial(milliseconds_each, http, shape, count) for count in (many, few)]
            peer, workflow, goal = DBOS[shape]
            if bench.peers:
                measures.append(partial(_dbos, bench, workflow))
            larger, smaller, *peers = bench.alternate(*measures)
            yield Row(work.format(many), f"one of {few:,}", larger, smaller, "ms", 1.3, True)
            for theirs in peers:
                yield Row(work.format(many), peer, larger, theirs, "ms", goal, True)


def _dbos(bench, workflow):
    return float(bench.run(bench.peers / "python", "-m", "with_dbos", workflow, 200))
