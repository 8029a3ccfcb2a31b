"""`gate.trigger(connection=...)`, with a host that keeps its own tables in the same database."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import Integer, NullPool, create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column

from oncegate import Gate
from oncegate.domain.errors import Conflict, Invalid, InvalidParams, KeyReused, Misconfigured
from oncegate.usecases.runs import timers
from tests.support.docs import blocks
from tests.support.driver import Driver
from tests.support.waiting import eventually

KEY = "order-0001"
JOBS = """
    [pools]
    db = 1
    [jobs.ship]
    command = "true"
    pool = "db"
    overlap = "skip"
    params.order = { type = "string", pattern = "[0-9]+", default = "1" }
    [jobs.fulfil]
    steps.ship = { job = "ship" }
"""


def sqlalchemy_url(url):
    return url.replace("postgresql://", "postgresql+psycopg://")


def engine_of(url, **options):
    return create_engine(sqlalchemy_url(url), poolclass=NullPool, **options)


@pytest.fixture
def database(postgres):
    return postgres.wiped()


@pytest.fixture
def driver(runtime, apply):
    apply(JOBS)
    return Driver(runtime)


@pytest.fixture
def host(database, driver):
    with engine_of(database).connect() as connection:
        yield connection


def test_rolled_back_nothing_runs_and_the_key_is_free(gate, driver, host):
    first = gate.trigger("ship", key=KEY, connection=host)
    assert gate.trigger("ship", key=KEY, connection=host).id == first.id
    assert driver.claim() == []
    host.rollback()
    assert (driver.executions(), driver.last_event()[0]) == ([], "job.create")
    second = gate.trigger("ship", key=KEY, params={"order": "2"}, connection=host)
    host.commit()
    assert [each.id for each in driver.claim()] == [second.id]
    assert gate.trigger("ship", key=KEY, params={"order": "2"}).id == second.id


def test_the_example_of_the_manual_stores_the_order_and_starts_its_job(gate, driver, database):
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id = mapped_column(Integer, primary_key=True)

    [example] = [each.text for each in blocks("queueing.md") if each.tested_by]
    with Session(engine := engine_of(database)) as session:
        Base.metadata.create_all(engine)
        try:
            exec(example, {"gate": gate, "session": session, "order": Order(id=1)})
            assert session.scalar(text("SELECT count(*) FROM orders")) == 1
        finally:
            session.rollback()
            Base.metadata.drop_all(engine)
    assert [each.job_name for each in driver.claim()] == ["ship"]


def test_it_runs_once_although_the_host_dies_right_after_its_commit(driver, home, database, clock):
    script = f"""if True:
        import os, sqlalchemy.orm, oncegate
        gate = oncegate.Gate.open({str(home)!r}, database=os.environ["URL"])
        with sqlalchemy.orm.Session(sqlalchemy.create_engine(os.environ["URL"])) as session:
            gate.trigger("ship", connection=session)
            session.commit()
            os._exit(9)
    """
    environ = {"URL": sqlalchemy_url(database)}
    assert subprocess.run([sys.executable, "-c", script], env=environ, check=False).returncode == 9
    [stored] = driver.executions()
    clock.now = stored.triggered_at
    assert [len(driver.claim()), len(driver.claim())] == [1, 0]


def test_the_gate_goes_on_while_the_transaction_is_open(gate, driver, host, apply):
    joined = gate.trigger("ship", key=KEY, connection=host)
    workflow = gate.trigger("fulfil", connection=host)
    driver.finish(driver.running("ship"))
    apply(JOBS.replace("db = 1", "db = 2").replace('"true"', '"false"'))
    driver.switch(False, "ship")
    driver.switch(True, "ship")
    driver.running("ship")
    host.commit()
    driver.write(timers.release_due)
    assert gate.executions.show(joined.id).status == "SKIPPED"
    assert gate.executions.show(workflow.id).status == "FAILED"  # Its step was skipped too.


def test_a_workflow_that_cannot_start_is_refused_and_locks_no_job(gate, driver, host):
    gate.workflow("broken", {"first": {"job": "missing"}})
    with pytest.raises(Invalid, match="There is no job 'missing'"):
        gate.trigger("broken", connection=host)
    assert gate.trigger("broken").status == "FAILED"


def test_a_refusal_leaves_the_transaction_as_it_was(gate, driver, host):
    host.execute(text("CREATE TEMP TABLE jobs AS SELECT 7 AS id"))
    host.execute(text("SET LOCAL search_path = nowhere"))
    gate.trigger("ship", key=KEY, connection=host)
    with pytest.raises(KeyReused):
        gate.trigger("ship", key=KEY, params={"order": "2"}, connection=host)
    with pytest.raises(InvalidParams):
        gate.trigger("ship", params={"order": "x"}, connection=host)
    state = host.execute(text("SELECT id, current_setting('search_path') FROM jobs")).one()
    host.commit()
    assert (state, len(driver.executions())) == ((7, "nowhere"), 1)


def test_of_two_transactions_with_one_key_the_second_replays(gate, host, database, postgres):
    first = gate.trigger("ship", key=KEY, connection=host)
    with Session(engine_of(database)) as rival, ThreadPoolExecutor(1) as thread:
        second = thread.submit(gate.trigger, "ship", key=KEY, connection=rival)
        eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        host.commit()
        assert second.result().id == first.id
        assert rival.scalar(text("SELECT 1")) == 1


def test_a_key_that_the_snapshot_cannot_see_is_a_conflict(gate, driver, database):
    with engine_of(database, isolation_level="REPEATABLE READ").begin() as host:
        host.execute(text("SELECT 1"))
        gate.trigger("ship", key=KEY)
        with pytest.raises(Conflict, match="repeat the transaction"):
            gate.trigger("ship", key=KEY, connection=host)
        assert host.scalar(text("SELECT 1")) == 1


def test_an_async_host_joins_through_run_sync(gate, driver, database):
    async def order():
        engine = create_async_engine(sqlalchemy_url(database), poolclass=NullPool)
        async with AsyncSession(engine) as session, session.begin():
            with pytest.raises(Invalid, match="run_sync"):
                await gate.aio.trigger("ship", connection=session)
            return await session.run_sync(lambda sync: gate.trigger("ship", connection=sync))

    started = asyncio.run(order())
    assert [each.id for each in driver.claim()] == [started.id]


def test_a_connection_that_cannot_be_joined_is_refused(gate, driver, database, postgres):
    for engine, cause in [
        (engine_of(postgres.url()), "leads to the database 'postgres'"),
        (engine_of(database, isolation_level="AUTOCOMMIT"), "autocommit"),
        (engine_of("sqlite://"), r"uses sqlite\+pysqlite"),
    ]:
        with engine.connect() as connection, pytest.raises((Invalid, Misconfigured), match=cause):
            gate.trigger("ship", connection=connection)
    with pytest.raises(Invalid, match="this Engine is not"):
        gate.trigger("ship", connection=engine_of(database))
    assert driver.executions() == []


def test_sqlite_says_why_it_cannot(home):
    with Gate.open(home) as gate, pytest.raises(Misconfigured, match="one writer at a time"):
        gate.trigger("ship", connection=object())
