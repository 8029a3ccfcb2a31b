import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from oncegate.adapters.sql import copy
from oncegate.adapters.sql.schema import metadata
from oncegate.domain.errors import Conflict, Invalid, InvalidToken
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from tests.support import processes
from tests.support.driver import Driver
from tests.support.services import PASSWORD

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def driver(runtime):
    driver = Driver(runtime)
    driver.job()
    return driver


@pytest.fixture
def moved(runtime):
    """The same home, with another database."""
    cores = []

    def moved(url):
        cores.append(Runtime(replace(runtime.setup, arguments={"database": url})).open())
        return Driver(cores[-1])

    yield moved
    for each in cores:
        each.close()


def edit(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def test_tokens_receipts_and_work_carry_on_in_the_copy(
    gate, driver, postgres, moved, database, monkeypatch
):
    monkeypatch.setattr(copy, "BATCH_ROWS", 2)
    first = latest = driver.token()
    for _ in range(4):
        latest = driver.rotate(latest.token.key_id)
    edit(database, "UPDATE tokens SET rowid = -rowid")  # successors before their predecessors
    driver.admin()
    driver.device()
    done = driver.finish(driver.running(), printed=b"\x00\xff\t\\N\n")
    waiting = driver.trigger(driver.admit(latest.secret), key="order-0001").execution
    url, told = postgres.empty(), []

    rows = gate.db.copy(url, progress=lambda *numbers: told.append(numbers)).rows

    assert (rows.keys(), rows["tokens"], rows["executions"]) == (metadata.tables.keys(), 5, 2)
    assert told == sorted(told)
    assert told[-1] == (sum(rows.values()),) * 2
    there = moved(url)
    assert (there.detail(done), there.events()) == (driver.detail(done), driver.events())
    with pytest.raises(InvalidToken):
        there.admit(first.secret)
    replay = there.trigger(there.admit(latest.secret), key="order-0001")
    assert (replay.replayed, replay.execution.id) == (True, waiting.id)
    assert there.finish(*there.claim()).status is Status.SUCCESS
    assert there.job("another").id == 2
    assert there.run().id == there.executions()[-1].id
    assert postgres.sql("SELECT max(seq) FROM executions", url) == [(3,)]


def test_a_target_that_holds_anything_is_left_as_it_is(gate, driver, postgres, moved):
    url = postgres.migrated()
    there = moved(url)
    there.user("ada")
    with pytest.raises(Conflict, match="already holds"):
        gate.db.copy(url)
    assert there.stored_job() is None
    assert [event.action for event in there.events()] == ["user.create"]


def test_a_source_that_is_still_in_use_is_found_out_and_nothing_is_kept(gate, driver, postgres):
    url = postgres.empty()
    driver.user("ada")

    def meddle(done, total):
        driver.write(lambda tx: tx.users.save(replace(tx.users.lock("ada"), enabled=False)))

    with pytest.raises(Conflict, match=r"'users' differs.*stop every server"):
        gate.db.copy(url, progress=meddle)
    assert postgres.sql(TABLES, url) == []


def test_a_damaged_source_is_refused_without_showing_its_values(gate, driver, postgres, database):
    driver.run()
    edit(database, "UPDATE executions SET job_id = 4242")
    url = postgres.empty()
    with pytest.raises(Conflict, match="refused a row of 'executions'") as raised:
        gate.db.copy(url)
    assert "4242" not in str(raised.value)
    assert postgres.sql(TABLES, url) == []


def test_the_target_must_be_a_url(gate, tmp_path):
    with pytest.raises(Invalid, match="postgresql://"):
        gate.db.copy(str(tmp_path / "other.db"))


def test_memory_does_not_grow_with_the_database(gate, driver, postgres, database):
    edit(
        database,
        f"""
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 2000)
        INSERT INTO output SELECT '{driver.run().id}', n, CAST(hex(zeroblob(5000)) AS BLOB)
        FROM numbers
        """,
    )
    url = postgres.migrated()
    tracemalloc.start()
    try:
        assert gate.db.copy(url).rows["output"] == 2000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000  # of 20 MB


def test_the_command_takes_its_password_from_the_environment(home, driver, postgres, moved):
    url = postgres.migrated()
    moved(url)  # as `init` leaves it
    refused = processes.run(home, "db", "copy", url, check=False)
    assert (refused.returncode, PASSWORD in refused.stderr) == (1, False)
    bare = url.replace(f":{PASSWORD}", "")
    done = processes.run(home, "db", "copy", bare, "--json", env={"PGPASSWORD": PASSWORD})
    assert json.loads(done.stdout)["rows"]["jobs"] == 1
    assert "Copied" in done.stderr
    assert "Keep the source stopped" in done.stderr
