"""A million executions against a hundred thousand, and a server with 10,000 schedules."""

import secrets
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import psutil

from oncegate.adapters.sql.schema.audit import audit
from oncegate.adapters.sql.schema.executions import executions
from oncegate.domain.secret import Secret
from oncegate.domain.sessions import Session
from tests.benchmarks.bench import CORES, Row, each
from tests.benchmarks.homes import Home
from tests.benchmarks.running import drain
from tests.support.waiting import eventually

PAGES = "", "/jobs/true", "/executions", "/executions/{id}", "/tokens", "/devices", "/audit"


def measure(bench):
    homes = [_filled(bench, bench.scaled(count)) for count in (1_000_000, 100_000)]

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
    bearers, cookie, execution = home.bearers(1000), _cookie(home), home.execution
    loads = {}
    for page in PAGES:
        url = f"{server.url}/tasks{page.format(id=execution)}"
        measure = bench.load(url, [cookie], header="Cookie", connections=1)
        loads[f"`/tasks{page}`"] = partial(measure, seconds=1)
    return loads | {
        "read": bench.load(f"{server.url}/openapi/v1/executions/{execution}", bearers),
        "trigger": bench.load(f"{server.url}/openapi/v1/jobs/parked/executions", bearers, "POST"),
    }


def _filled(bench, count):
    """Copies of one real execution and its audit event, each with an id and a key of its own."""
    home = Home(bench)
    home.execution = home.gate.trigger("true", key="the-first-key").id
    home.gate.executions.cancel(home.execution)
    differing = {
        executions: {
            "id": "printf('%08x-0000-7000-8000-000000000000', n)",
            "key_digest": "randomblob(32)",
        },
        audit: {},
    }
    with home.runtime.store.exclusive() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        for table, own in differing.items():
            names = [f'"{column.name}"' for column in table.c if column.name != "seq"]
            values = [own.get(name.strip('"'), name) for name in names]
            connection.exec_driver_sql(
                f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies "
                f"WHERE n < {count}) INSERT INTO {table} ({', '.join(names)}) "
                f"SELECT {', '.join(values)} FROM copies, "
                f"(SELECT * FROM {table} ORDER BY seq DESC LIMIT 1)"
            )
    home.gate.close()  # the last to close moves the log into the database
    return home


def _cookie(home):
    home.gate.users.create("admin", role="admin", password=secrets.token_hex(), can="tokens:*")
    secret = Secret(secrets.token_urlsafe(32))

    def sign_in(tx):
        user = tx.users.named("admin")
        tx.sessions.add(Session(secret.sha256, user.id, 0, tx.now + timedelta(hours=1)))

    home.runtime.store.write(sign_in)
    return f"oncegate_session={secret.value}"


def idle(bench):
    """Not ratios, so they are sentences."""
    count, due = bench.scaled(10_000), bench.scaled(100)
    hour = (datetime.now(UTC).hour + 12) % 24
    daily = (f'[jobs.j{n}]\nschedule = "{n % 60} {hour} * * *"\n' for n in range(count))
    defaults = '[defaults]\ncommand = ["/bin/true"]\n'
    home = Home(bench, defaults + "".join(daily))
    with bench.gate(home.path, cores=CORES) as server:
        time.sleep(1)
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
