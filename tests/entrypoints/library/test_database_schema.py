"""`database_schema`: gates that share a database with a host, and with each other."""

import threading

import pytest
from sqlalchemy import NullPool, create_engine, text

from oncegate import Gate
from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.library.gate import runtime_of
from oncegate.ports import topics
from tests.support.driver import Driver
from tests.support.services import PASSWORD

JOBS = '[pools]\ndb = 1\n[jobs.report]\ncommand = "true"\npool = "db"'


def test_two_gates_and_a_host_share_a_database(postgres, home, gate, apply):
    postgres.sql("CREATE TABLE jobs AS SELECT 7 AS id", url := postgres.empty())
    apply(JOBS)
    copied = gate.trigger("report")
    gate.db.copy(url, schema="user")  # It is one of SQL's own words.
    with (
        Gate.open(home, database=url, database_schema="user") as one,
        Gate.open(home, database=url, database_schema="user") as its_peer,
        Gate.create(home, database=url, database_schema="other") as other,
    ):
        assert ([each.id for each in one.executions.list()], other.jobs.list()) == ([copied.id], [])

        # One gate's lock on a tenant is not the other's.
        def lock(tx, gates):
            tx.pools.lock("default")
            return gates and runtime_of(gates[0]).store.write(lock, gates[1:])

        runtime_of(one).store.write(lock, [other])

        heard = threading.Semaphore(0)
        runtime_of(its_peer).store.subscribe(heard.release, topics.SCHEDULES)
        assert heard.acquire(timeout=30)  # It is told once as it begins to listen.
        one.jobs.disable("report")
        assert heard.acquire(timeout=30)
        one.jobs.enable("report")

        engine = create_engine(url.replace(":", "+psycopg:", 1), poolclass=NullPool)
        with engine.begin() as host:
            joined = one.trigger("report", connection=host)
            assert host.scalars(text("SELECT id FROM jobs")).all() == [7]
        assert Driver(runtime_of(one)).stored(joined).waiting_for == "time"
        assert one.db.check().problems == []
    public = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert postgres.sql(public, url) == [("jobs",)]


def test_a_user_who_may_not_create_the_schema_is_told(postgres, home):
    postgres.sql(f"CREATE USER lodger PASSWORD '{PASSWORD}'")
    url = postgres.empty().replace("//gate:", "//lodger:")
    with pytest.raises(
        Misconfigured, match="'gate' does not exist, and the PostgreSQL user may not"
    ):
        Gate.create(home, database=url, database_schema="gate")


@pytest.mark.parametrize(
    ("schema", "cause"),
    [("gate", "SQLite has no schemas"), ("My Gate", "lower-case"), ("pg_gate", "lower-case")],
)
def test_a_schema_that_cannot_be_used_is_refused(home, schema, cause):
    with pytest.raises(Misconfigured, match=cause):
        Gate.open(home, database_schema=schema)
