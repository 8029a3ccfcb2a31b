"""A million executions of 10,000 jobs against a tenth, and a server with 10,000 schedules."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import psutil

from tests.support.waiting import eventually
from tests.tools.benchmarks import history
from tests.tools.benchmarks.bench import CORES, Row, each
from tests.tools.benchmarks.homes import Home
from tests.tools.benchmarks.running import drain

PAGES = [
    *("/overview", "", "/jobs/true", "/executions/{id}"),
    *("?name=j", "?name=nothing", "?status=FAILING", "?status=DISABLED", "?sort=next"),
    *(
        f"/executions{query}"
        for query in (
            *("", "?job=j7", "?name=J", "?name=nothing", "?status=ANY_FAILURE", "?cause=hook"),
            *("?status=ANY_FAILURE&since=24h", "?since=25h&until=24h", "?sort=oldest"),
            "?grep=nothing",
        )
    ),
    *("/tokens", "/tokens?name=N77", "/tokens?status=EXPIRING&sort=expiry"),
    *("/devices", "/devices?name=77&sort=seen"),
    *("/audit", "/audit?target=j7", "/audit?target={id}", "/audit?action=job.disable"),
    *("/audit?action=token", "/audit?actor=Nobody", "/audit?job=j7", "/audit?since=25h&until=24h"),
]
VIEWERS_PAGES = "/overview", "", "/executions", "/executions?status=ANY_FAILURE&since=24h"


def measure(bench):
    homes = [history.filled(bench, bench.scaled(count)) for count in (1_000_000, 100_000)]

    def row(work, large, small):
        times = ([1000 / rate for rate in rates] for rates in (large, small))
        return Row(f"With 1,000,000 executions: {work}", "100,000", *times, "ms", 1.3, at_most=True)

    count = bench.scaled(2000)
    yield row("claim", *bench.alternate(*(partial(drain, bench, home, count) for home in homes)))
    with ExitStack() as stack:
        loads = [_loads(bench, home, stack.enter_context(bench.gate(home.path))) for home in homes]
        for work in loads[0]:
            results = bench.alternate(*(load[work] for load in loads))
            yield row(work, *(each(result, "rate") for result in results))


def _loads(bench, home, server):
    bearers, execution, loads = home.bearers(1000), home.execution, {}
    for whose, pages, cookie in [
        ("", PAGES, history.cookie(home, "ada", role="admin", can="tokens:*")),
        (", for a viewer", VIEWERS_PAGES, history.cookie(home, "vic", role="viewer", groups="g0")),
    ]:
        for page in pages:
            url = f"{server.url}/tasks{page.format(id=execution)}"
            measure = bench.load(url, [cookie], header="Cookie", connections=1)
            loads[f"`/tasks{page}`{whose}"] = partial(measure, seconds=1)
    return loads | {
        "read": bench.load(f"{server.url}/openapi/v1/executions/{execution}", bearers),
        "trigger": bench.load(f"{server.url}/openapi/v1/jobs/parked/executions", bearers, "POST"),
    }


def idle(bench):
    """Not ratios, so they are sentences."""
    count, due = bench.scaled(10_000), bench.scaled(100)
    hour = (datetime.now(UTC).hour + 12) % 24
    daily = (f'[jobs.j{n}]\nschedule = "{n % 60} {hour} * * *"\n' for n in range(count))
    defaults = '[defaults]\ncommand = ["/bin/true"]\n'
    home = Home(bench, defaults + "".join(daily))
    with bench.gate(home.path, cores=CORES) as server:
        time.sleep(1 + count / 500)  # until the check of every job at start-up is over
        process = psutil.Process(server.pid)
        process.cpu_percent()
        used = process.cpu_percent(4 * bench.seconds)
        at = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=4)
        once = (f"[jobs.due{n}]\nat = {at.isoformat()}\n" for n in range(due))
        home.apply("due.toml", defaults + "".join(once))
        time.sleep((at - datetime.now(UTC)).total_seconds() + 1)
        ended = partial(home.gate.executions.list, status="SUCCESS", limit=due)
        eventually(lambda: len(ended()) == due)
    late = sorted((each.start_time - at).total_seconds() for each in ended())
    yield (
        f"\nWith {count:,} scheduled jobs, an idle server uses {used:.1f}% of a core. Of {due} "
        f"that fall due in the same second, the first starts after {late[0]:.2f} s and the last "
        f"after {late[-1]:.2f} s."
    )
