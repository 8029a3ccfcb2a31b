"""Console pages that hold much, against pages that hold little."""

from functools import partial

from oncegate.domain.runs.executions import Status
from tests.support.driver import Driver
from tests.tools.benchmarks import history
from tests.tools.benchmarks.bench import Row, each

LINE = b"\x1b[32mok\x1b[0m  order 88213 <reconciled> against the ledger, 17 entries\n"


def measure(bench):
    home = history.filled(bench, 5000)
    home.apply("loud.toml", '[jobs.loud]\ncommand = "true"\noutput_limit = "16MiB"')
    driver = Driver(home.runtime)
    long, short = (
        driver.finish(driver.running("loud"), Status.SUCCESS, printed=LINE * (size // len(LINE)))
        for size in (15_000_000, 4000)
    )
    cookie = history.cookie(home, "ada", role="admin")
    with bench.gate(home.path) as server:

        def milliseconds(*paths):
            load = partial(bench.load, values=[cookie], header="Cookie", connections=1)
            results = bench.alternate(*(load(f"{server.url}/tasks{path}") for path in paths))
            return ([1000 / rate for rate in each(result, "rate")] for result in results)

        times = milliseconds(f"/executions/{long.id}", f"/executions/{short.id}")
        yield Row("The page of a run with 15 MB of output", "4 KB", *times, "ms", 3, at_most=True)
        times = milliseconds("", "/executions")
        work = "The list of jobs, each with ten results"
        yield Row(work, "The list of executions", *times, "ms", 1.5, at_most=True)
