"""A frequent statement reads only the rows that it needs, however small its table was when
PostgreSQL planned it, and whatever the statistics say."""

import asyncio
import itertools
from collections import Counter
from functools import partial

import psycopg
import pytest

from oncegate.adapters.sql.schema import metadata
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.access import authentication
from oncegate.usecases.hooks import hook_deliveries, hook_proofs
from oncegate.usecases.runs import executions, triggers
from tests.support.driver import HERE, Driver, report_on

COPIES, FEW = 400, 100
JOBS = """
pools.db = 8
jobs.plain = { command = "true", on = { hook = "shop" } }
jobs.limited = { command = "true", overlap = "queue", pool = "db" }
jobs.flow.steps = { one = { job = "plain" } }
jobs.parked = { device = true }
"""
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
"""


@pytest.fixture
def database(postgres):
    return postgres.unanalysed()


@pytest.fixture
def work(gate, apply, runtime):
    """A function that does everything frequent, both alone and in batches."""
    apply(JOBS)
    driver, store, numbers = Driver(runtime), runtime.store, itertools.count()
    secret, hook = driver.token().secret, gate.hooks.create("shop", provider="github")
    generation = store.read(hook_proofs.find_keys, hook.id).hook.generation
    sender = HookPrincipal("default", hook.id, "shop", "github", generation, HERE)
    receive = partial(hook_deliveries.receive, store, runtime.patterns, None, sender, driver.policy)

    def order(job):
        return TriggerRequest.of(job, {}, key_digest(f"order-{next(numbers):04}"))

    async def in_batches(only_triggers):
        caller, _ = await store.peek(authentication.admit_service, runtime.keyring, secret, HERE)
        started = await store.write_async(triggers.trigger, caller, driver.policy, order("plain"))
        await store.peek(
            executions.summary, caller, started.execution.id, Action.FOLLOW_OWN_EXECUTIONS
        )
        if not only_triggers:
            await receive(Post((), b'{"n": %d}' % next(numbers)))

    def work(*, only_triggers=False):
        asyncio.run(in_batches(only_triggers))
        if only_triggers:
            return
        caller = driver.admit(secret)
        for job in "plain", "limited", "limited", "flow", "parked":
            driver.write(triggers.trigger, caller, driver.policy, order(job))
        ended, claimed = (NewOutput.of(b"done"), Outcome(Status.SUCCESS)), driver.claim()
        while claimed:
            news = [report_on(each, *ended) for each in claimed]
            claimed = [each.execution for each in driver.check_in(*news, free=8).claimed]

    return work


def copies(table, where="true", **changed):
    """A statement that copies one row many times. `n` counts the copies."""
    columns = metadata.tables[table].c
    names = [each.name for each in columns if each is not each.table.autoincrement_column]
    values = ", ".join(changed.get(name, f'"{name}"') for name in names)
    return f"""
        INSERT INTO {table} ("{'", "'.join(names)}") SELECT {values}
        FROM (SELECT * FROM {table} WHERE {where} LIMIT 1) AS one, generate_series(1, {COPIES}) AS n
    """


def growth():
    new = {"id": "substr(id, 1, 24) || 100000000000 + n", "key_digest": "key_digest || int4send(n)"}
    for job in "plain", "limited", "flow", "parked":
        of_job = f"job_id = (SELECT id FROM jobs WHERE name = '{job}') AND key_digest IS NOT NULL"
        yield copies("executions", of_job, **new | {"id": f"{new['id']} || '{job}'"})
    yield copies("jobs", name="name || n")
    yield copies("tokens", key_id="substr(key_id, 1, 18) || 1000 + n")
    yield copies("hook_receipts", digest="digest || int4send(n)")
    yield copies("output", start="start + 10 * n")
    yield copies("audit")


def count_rows(monkeypatch):
    """From now on, note the most rows that each statement has read."""
    most, execute = Counter(), psycopg.Cursor.execute

    def counted(method, cursor, sql, *args, **options):
        def rows_read():
            return execute(cursor.connection.cursor(), ROWS_READ).fetchone()[0]

        if sql.startswith("BEGIN"):
            return method(cursor, sql, *args, **options)
        with cursor.connection.transaction():  # PostgreSQL counts within a transaction.
            before = rows_read()
            result = method(cursor, sql, *args, **options)
            most[sql] = max(most[sql], rows_read() - before)
        return result

    for name in "execute", "executemany":
        wrapper = partial(counted, getattr(psycopg.Cursor, name))
        monkeypatch.setattr(psycopg.Cursor, name, lambda *a, run=wrapper, **k: run(*a, **k))
    return most


@pytest.mark.parametrize(
    ("triggers_first", "analysed_after"), [(20, None), (0, None), (0, 0), (0, 1), (0, 6)]
)
def test_a_slow_start_leaves_no_plan_that_reads_a_whole_table(
    work, postgres, database, monkeypatch, triggers_first, analysed_after
):
    # psycopg prepares a statement at its sixth run, and PostgreSQL keeps a plan five runs later.
    for _ in range(triggers_first):
        work(only_triggers=True)
    for done in range(12 + (analysed_after or 0)):
        if done == analysed_after:
            postgres.sql("VACUUM ANALYZE", database)
        work()
    postgres.sql(";".join(growth()), database)
    most = count_rows(monkeypatch)
    work()
    assert any("key_digest" in sql and "LATERAL" in sql for sql in most)
    assert {sql: rows for sql, rows in most.items() if rows > FEW} == {}
