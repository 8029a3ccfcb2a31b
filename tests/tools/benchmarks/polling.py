"""How soon a job runs while many steps poll, beside the same with no workflow under way."""

import time
from functools import partial
from statistics import median

from oncegate.domain.jobs.steps import MAX_STEPS
from tests.support.waiting import eventually
from tests.tools.benchmarks.bench import CORES, Row
from tests.tools.benchmarks.homes import Home

SENSOR = """
from oncegate import TryLater

def not_yet():
    raise TryLater

def nothing():
    pass
"""
JOBS = """
[pools]
few = 2

[jobs.quick]
python = "sensor:nothing"
pool = "few"

[jobs.wait]
"""
STEP = """
[jobs.wait.steps.s{}]
python = "sensor:not_yet"
pool = "few"
poll = {{ every = "1h", for = "6h" }}
"""


def measure(bench):
    """The steps share a pool of two with the job, so it could not run if they held any slots."""
    width, runs = bench.scaled(MAX_STEPS), 5
    homes = [Home(bench, JOBS + "".join(map(STEP.format, range(width)))) for _ in range(2)]
    for home in homes:
        (home.path / "sensor.py").write_text(SENSOR)
    busy, idle = (home.gate for home in homes)

    def polling():
        waiting = busy.executions.list(status="ACCEPTED", limit=2 * runs * width)
        return sum(each.waiting_for == "poll" for each in waiting)

    def delay(gate):
        time.sleep(0.02)
        started = time.perf_counter()
        assert gate.executions.wait(gate.trigger("quick").id, timeout=30).status == "SUCCESS"
        return (time.perf_counter() - started) * 1000

    def delays(gate):
        return median(delay(gate) for _ in range(bench.scaled(20)))

    with bench.gate(homes[0].path, cores=CORES), bench.gate(homes[1].path, cores=CORES):
        for _ in range(runs):
            busy.trigger("wait")
        eventually(lambda: time.sleep(0.5) or polling() == runs * width, 120)
        ours, theirs = bench.alternate(partial(delays, busy), partial(delays, idle))
    work = f"A job's trigger to its end, while {runs * width:,} steps of its pool poll"
    yield Row(work, "none polls", ours, theirs, "ms", 1.5, True)
