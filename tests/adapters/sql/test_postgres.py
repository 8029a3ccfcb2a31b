"""What is particular to PostgreSQL: addresses, failures, limits, forks and plans."""

import asyncio
import logging
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from oncegate.adapters.sql.postgres import connections, queues, session
from oncegate.domain.errors import Invalid, Misconfigured, Unavailable
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.queue.turns import Backlog
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.ports.store import urgent
from tests.support import processes
from tests.support.driver import Driver, definition
from tests.support.races import at_once
from tests.support.services import PASSWORD, Postgres
from tests.support.waiting import eventually, free_port


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def impatient(monkeypatch, runtime):
    """Waits of one second, on connections made from here on."""
    for module in (connections, queues, session):
        monkeypatch.setattr(module, "PATIENCE", 1)
    runtime.close()


def sql(tx, text):
    cursor = tx.db.cursor.execute(text)
    return cursor.fetchall() if cursor.description else None


def added(runtime):
    return runtime.store.read(lambda tx: tx.peppers.known())[1:]


def opening(home, url):
    return Runtime(Setup(home, arguments={"database": url}, environ={})).open()


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "PostgreSQL"])
def test_each_spelling_of_the_scheme_opens_it(home, database, scheme):
    runtime = opening(home, database.replace("postgresql", scheme))
    assert runtime.store.read(sql, "SHOW application_name") == [("oncegate",)]
    runtime.close()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://gate:wrong-s3cret@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgresql://gate:{password}@127.0.0.1:{port}/absent", '"absent" does not exist'),
        ("postgresql://gate:s3cret@127.0.0.1:{closed}/gate", "Connection refused"),
        ("postgresql://gate:a@s3cret@127.0.0.1:{port}/gate", "percent-encoded"),
        ("postgresql://127.0.0.1:a/s3cret@127.0.0.1:{port}/gate", "percent-encoded"),
        ("postgresql://gate:s3cret%zz@127.0.0.1:{port}/gate", "percent-encoded"),
        ("postgresql://gate:{password}@127.0.0.1:{port}/postgres", "db upgrade"),
        ("postgresql://gate:s3cret@127.0.0.1:{port}/gate?pgbouncer=true", "parameter 'pgbouncer'"),
        ("postgresql://gate:a/b?s3cret=x@127.0.0.1:{port}/gate", "percent-encoded"),
        ("mysql://gate:s3cret@127.0.0.1:{closed}/gate", "postgresql:// URL"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(home, postgres, url, cause):
    url = url.format(port=postgres.port, closed=free_port(), password=PASSWORD)
    with pytest.raises((Misconfigured, Unavailable), match=cause) as raised:
        opening(home, url)
    told = "".join(traceback.format_exception(raised.value))
    assert "s3cret" not in told
    assert PASSWORD not in told


def test_a_missing_extra_is_named(home, database, monkeypatch):
    monkeypatch.delitem(sys.modules, "oncegate.adapters.sql.postgres.store")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(Misconfigured, match=r"oncegate\[postgres\]"):
        opening(home, database)


def test_a_node_needs_no_home(tmp_path, postgres):
    env = {
        "ONCEGATE_DATABASE": postgres.empty(),
        "ONCEGATE_PEPPER": "p" * 32,
        "ONCEGATE_EVIDENCE_DIR": str(tmp_path / "evidence"),
    }
    done = processes.run(tmp_path / "home", "init", env=env)
    with processes.serve(tmp_path / "home", env=env) as server:
        assert len(server.events("limits_not_shared")) == 1
    assert not (tmp_path / "home").exists()
    assert PASSWORD not in done.stdout + done.stderr + server.log


def test_an_error_holds_no_value_of_the_row(runtime):
    with pytest.raises(Unavailable, match="NotNullViolation") as raised:
        runtime.store.write(sql, "INSERT INTO peppers VALUES (4242, NULL)")
    assert raised.value.__context__ is None
    assert "4242" not in str(raised.value)


def test_a_nul_is_not_stored(runtime):
    with pytest.raises(Invalid, match="NUL"):
        runtime.store.write(lambda tx: tx.peppers.add("a\0"))


def test_the_servers_own_defaults_weaken_nothing(home, postgres):
    url = postgres.empty("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    for default in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        postgres.sql(f"ALTER DATABASE {url.rpartition('/')[2]} SET {default}")
    runtime = Runtime(Setup(home, arguments={"database": url}, environ={})).create()
    assert runtime.store.write(sql, "SHOW synchronous_commit") == [("on",)]
    assert runtime.store.write(sql, "SHOW transaction_isolation") == [("read committed",)]
    Driver(runtime).apply(*(definition(name, group=name) for name in ("a", "B")))
    assert runtime.store.read(lambda tx: tx.jobs.groups("default", 9)) == ["B", "a"]
    runtime.close()


def test_the_loser_of_a_deadlock_runs_again(runtime):
    both, runs = threading.Barrier(2), []

    def cross(tx, first, second):
        runs.append(first)
        sql(tx, f"SET LOCAL deadlock_timeout = 20; SELECT pg_advisory_xact_lock({first})")
        if runs.count(first) == 1:
            both.wait(30)
        sql(tx, f"SELECT pg_advisory_xact_lock({second})")
        tx.peppers.add(str(first))

    at_once(lambda: runtime.store.write(cross, 1, 2), lambda: runtime.store.write(cross, 2, 1))
    assert (sorted(added(runtime)), len(runs)) == (["1", "2"], 3)


def test_a_body_that_keeps_losing_is_given_up(runtime):
    runs = []

    def lose(tx):
        runs.append(tx)
        sql(tx, "DO $$ BEGIN RAISE serialization_failure; END $$")

    with pytest.raises(Unavailable, match="SerializationFailure"):
        runtime.store.write(lose)
    assert len(runs) == 6


def test_a_body_whose_connection_dies_before_the_commit_runs_again(runtime):
    runs = []

    def add(tx):
        runs.append(tx)
        tx.peppers.add(f"run {len(runs)}")
        if len(runs) == 1:
            sql(tx, "SELECT pg_terminate_backend(pg_backend_pid())")

    runtime.store.write(add)
    assert added(runtime) == ["run 2"]


def test_a_commit_with_no_answer_is_never_tried_again(runtime, postgres):
    runs = []

    def add(tx):
        runs.append(tx)
        [(backend,)] = sql(tx, "SELECT pg_backend_pid()")
        postgres.sql(f"SELECT pg_terminate_backend({backend}, 30000)")

    with pytest.raises(Unavailable):
        runtime.store.write(add)
    assert len(runs) == 1


def test_database_time_is_read_again_after_a_lock(runtime):
    Driver(runtime).user("ada")
    real = Runtime(replace(runtime.setup, clock=None))

    def wait(tx):
        begun = tx.now
        sql(tx, "SELECT pg_sleep(0.05)")
        assert tx.now == begun
        tx.users.lock("ada")
        return tx.now - begun

    assert real.store.write(wait) >= timedelta(milliseconds=50)
    real.close()


def test_a_lock_is_not_waited_for_without_end(runtime, database):
    with psycopg.connect(database) as holder:
        holder.execute("LOCK peppers")
        with pytest.raises(Unavailable, match="LockNotAvailable"):
            added(runtime)


def test_a_flood_of_writes_leaves_room_for_reads_and_urgent_ones(runtime, monkeypatch):
    monkeypatch.setattr(queues, "BACKLOG", 20)
    runtime.close()
    release = threading.Event()

    async def main():
        flood = [runtime.store.write_async(lambda tx: release.wait(30)) for _ in range(20)]
        try:
            with pytest.raises(Unavailable, match="Too many"):
                await runtime.store.write_async(lambda tx: None)
            await runtime.store.write_async(urgent(lambda tx: tx.peppers.add("urgent")))
            assert "urgent" in await runtime.store.peek(lambda tx: tx.peppers.known())
            assert not any(write.done() for write in flood)
        finally:
            release.set()
            await asyncio.gather(*flood, return_exceptions=True)

    asyncio.run(main())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_has_connections_of_its_own_and_spares_its_parents(runtime):
    async def backend():
        return await runtime.store.peek(sql, "SELECT pg_backend_pid()")

    [(parents,)] = asyncio.run(backend())
    if (child := os.fork()) == 0:
        try:
            [(own,)] = asyncio.run(backend())
            runtime.close()
            os._exit(int(own == parents))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert runtime.store.read(sql, f"SELECT 1 FROM pg_stat_activity WHERE pid = {parents}")


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


class TestOutages:
    @pytest.fixture
    def database(self, server):
        return server.start().wiped()

    def test_a_restart_costs_no_call_and_no_subscription(self, runtime, server, caplog):
        driver, heard = Driver(runtime), threading.Event()
        driver.job()
        runtime.store.subscribe(heard.set)
        together = threading.Barrier(8)
        at_once(*[lambda: runtime.store.read(lambda tx: together.wait(30))] * 8)
        assert heard.wait(30)
        server.stop()
        heard.clear()
        server.start()
        driver.run()
        assert len(driver.executions()) == 1
        eventually(lambda: server.sql("SELECT 1 FROM pg_stat_activity WHERE query ~ '^LISTEN'"))
        assert heard.wait(30)
        assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []

    def test_a_stopped_server_is_unavailable_until_it_is_back(
        self, runtime, server, impatient, caplog
    ):
        server.stop()
        with pytest.raises(Unavailable):
            added(runtime)
        logging.getLogger("psycopg.pool").warning("of the host's pool %r", "pool-1")
        assert caplog.messages == ["of the host's pool 'pool-1'"]
        server.start()
        eventually(lambda: at_once(lambda: added(runtime)) == [[]])

    def test_a_hung_server_gives_503_to_all_who_wait(self, server, impatient, http):
        def ready(_=None):
            return http.get("/readyz").status_code

        eventually(lambda: ready() == 200)
        with server.frozen(), ThreadPoolExecutor(40) as threads:
            assert set(threads.map(ready, range(40))) == {503}
        eventually(lambda: ready() == 200)


def test_prepared_plans_use_the_partial_indexes(runtime, postgres, database):
    """A generic plan knows no argument, so the SQL itself must imply each index's condition."""
    driver = Driver(runtime)
    job = driver.job()
    driver.finish(driver.running(key="order-0001"))
    postgres.sql(
        """
        CREATE TEMP TABLE more AS SELECT e.*, n FROM executions e, generate_series(2, 5000) n;
        UPDATE more SET seq = n, id = n, key_digest = sha256(n::text::bytea), ended_at = n;
        ALTER TABLE more DROP n;
        INSERT INTO executions SELECT * FROM more;
        ANALYZE executions
        """,
        database,
    )
    now, backlog = runtime.now(), Backlog("default", "{}", Placement())
    wanted = [
        ("key", lambda tx: tx.executions.receipt(job.id, "ci", b"key")),
        ("due", lambda tx: tx.queue.take_due(8)),
        ("due", lambda tx: tx.queue.next_due_at()),
        ("ready", lambda tx: tx.queue.backlogs(RunnerKind.WORKER)),
        ("ready", lambda tx: tx.queue.take_next(backlog, 0)),
        ("ready", lambda tx: tx.queue.mark_sent(backlog, now, 8)),
        ("ready", lambda tx: tx.queue.heads(RunnerKind.DEVICE, "default")),
        ("open", lambda tx: tx.queue.busy(job.id)),
        ("open", lambda tx: tx.queue.first_queued(job.id)),
        ("lease", lambda tx: tx.queue.overdue(8)),
        ("lease", lambda tx: tx.queue.held_by("worker-1")),
        ("kept", lambda tx: tx.retention.candidates(runtime.policy, 8)),
    ]

    def plan(tx, query):
        link, plans = tx.db.cursor.connection, []
        sql(tx, "LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0")
        sql(tx, "SET auto_explain.log_level = notice; SET plan_cache_mode = force_generic_plan")
        link.prepare_threshold = 0
        link.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        query(tx)
        return plans[0]

    for index, query in wanted:
        found = runtime.store.read(plan, query)
        assert f" ix_executions_{index} " in found, found
        runtime.close()
