"""What a backlog costs those who cannot take it."""

import time
from datetime import timedelta

from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.targets import Function, OnDevice
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.usecases.runs import lifecycle, pauses, reviews
from tests.support.backlogs import multiply
from tests.support.driver import Driver
from tests.tools.benchmarks.bench import Row
from tests.tools.benchmarks.homes import Home

BACKLOGS = {
    "a device": ({"target": OnDevice()}, 2),
    "an absent function": ({"target": Function("absent")}, 2),
    "a full pool": ({"pool": "full"}, 1.3),
    "a label": ({"runs_on": ("absent",)}, 1.3),
    "a time": ({}, 1.3),
}


def measure(bench):
    count, empty = bench.scaled(100_000), Driver(Home(bench).runtime)
    for reason, (options, goal) in BACKLOGS.items():
        driver = Driver(Home(bench).runtime)
        driver.write(lambda tx: tx.pools.add(Pool("default", "full", "jobs.toml", 0)))
        later = None if options else driver.runtime.now() + timedelta(days=1)
        start = Start(Cause.LIBRARY, "bench", run_at=later)
        multiply(
            driver, driver.write(lifecycle.start, driver.job("backlog", **options), start), count
        )
        ours, theirs = bench.alternate(*(_claiming(bench, each) for each in (driver, empty)))
        work = f"A claim while {count:,} wait for {reason}"
        yield Row(work, "none waiting", ours, theirs, "ms", goal, at_most=True)


def paused(bench):
    count, (driver, empty) = bench.scaled(100_000), (Driver(Home(bench).runtime) for _ in range(2))
    driver.job("backlog")
    driver.write(pauses.pause, driver.local_caller, pauses.Selection(["backlog"]), "A benchmark")
    driver.write(reviews.advance_next, "default")
    multiply(driver, driver.run("backlog"), count)
    ours, theirs = bench.alternate(*(_claiming(bench, each) for each in (driver, empty)))
    work = f"A claim while {count:,} wait for a pause to end"
    yield Row(work, "none waiting", ours, theirs, "ms", 1.3, at_most=True)


def _claiming(bench, driver):
    def measure():
        times = []
        for _ in range(bench.scaled(200)):
            driver.run("true")
            started = time.perf_counter()
            [running] = driver.claim(functions=frozenset({"held"}))
            times.append(time.perf_counter() - started)
            driver.tell(running, Outcome(Status.SUCCESS))
        return 1000 * sorted(times)[len(times) // 2]

    return measure
