"""A PostgreSQL that cannot serve a gate is refused at start-up, with the cause."""

import asyncio
import threading
from contextlib import closing

import pytest

from oncegate.adapters.sql.postgres import requirements
from oncegate.domain.errors import Invalid, Misconfigured, Unavailable
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support.driver import Driver
from tests.support.services import PASSWORD, PgBouncer

LATIN1 = "TEMPLATE template0 ENCODING 'LATIN1'"


@pytest.fixture
def at(home):
    return lambda url: Runtime(Setup(home, arguments={"database": url}, environ={}))


def test_no_gate_is_made_in_latin1(at, postgres):
    with pytest.raises(Misconfigured, match=r"encoding LATIN1.*UTF8"):
        at(postgres.empty(LATIN1)).create()


def test_a_gate_that_is_already_in_latin1_works_and_warns(at, postgres, monkeypatch):
    url = postgres.empty(LATIN1)
    with monkeypatch.context() as as_released:
        as_released.setattr(requirements, "encoding_problem", lambda connection: None)
        at(url).create().close()
    with closing(at(url).create()) as runtime:
        [warning] = runtime.store.warnings()
        assert "LATIN1" in warning
        runtime.store.write(lambda tx: tx.peppers.add("café"))
        with pytest.raises(Invalid, match="encoding"):
            runtime.store.write(lambda tx: tx.peppers.add("订单"))


def test_missing_rights_are_named(at, postgres):
    postgres.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    with pytest.raises(Misconfigured, match="'guest' may not create tables in the schema 'public'"):
        at(postgres.empty().replace("gate:", "guest:")).create()
    with pytest.raises(Unavailable, match="permission denied for table oncegate_version"):
        at(postgres.migrated().replace("gate:", "guest:")).open()


def test_a_table_of_another_program_is_named_and_the_advice_works(at, postgres):
    url = postgres.empty()
    postgres.sql("CREATE TABLE users AS SELECT 'ada' AS name; CREATE SCHEMA own", url)
    with pytest.raises(Misconfigured, match=r"table 'users'.*options=-csearch_path%3DNAME"):
        at(url).create()
    with closing(at(f"{url}?options=-csearch_path%3Down").create()) as runtime:
        Driver(runtime).user("olive")
    assert postgres.sql("SELECT * FROM users", url) == [("ada",)]


def test_a_read_only_database_is_not_writable(at, postgres):
    url = postgres.wiped()
    with closing(at(url).open()) as runtime:
        asyncio.run(runtime.store.require_writable())
    read_only = f"{url}?options=-cdefault_transaction_read_only%3Don"
    with pytest.raises(Unavailable, match="read-only"):
        at(read_only).open()
    standby = at(f"{read_only}&target_session_attrs=any").open()
    with closing(standby) as runtime, pytest.raises(Unavailable, match="read-only"):
        asyncio.run(runtime.store.require_writable())


def test_a_connection_that_has_become_read_only_is_replaced(at, postgres):
    with closing(at(postgres.wiped()).open()) as runtime:
        demote = "SET default_transaction_read_only = on"
        runtime.store.write(lambda tx: tx.db.cursor.execute(demote, {}))
        for name in ("ada", "bob", "cy"):  # The pool hands out its connections in turn.
            assert Driver(runtime).user(name).name == name


def test_a_pooler_in_transaction_mode_is_refused(at, postgres, monkeypatch):
    monkeypatch.setattr(requirements, "ECHO", 0.2)
    with (
        PgBouncer(postgres, "transaction") as pooler,
        pytest.raises(Misconfigured, match="session"),
    ):
        at(pooler.in_front_of(postgres.wiped())).open()


def test_a_pooler_in_session_mode_works(at, postgres):
    with PgBouncer(postgres, "session") as pooler:
        url, heard = pooler.in_front_of(postgres.wiped()), threading.Semaphore(0)
        with closing(at(url).open()) as one, closing(at(url).open()) as another:
            one.store.subscribe(heard.release, "topic")
            assert heard.acquire(timeout=30)
            another.store.write(lambda tx: tx.db.announce("topic"))
            assert heard.acquire(timeout=30)
