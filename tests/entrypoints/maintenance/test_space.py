"""Retention's work, counted in steps of SQLite's virtual machine, and `db compact`."""

import json
import sqlite3
from datetime import timedelta

import pytest

from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.usecases.upkeep import retention
from tests.support.copies import copy_execution
from tests.support.driver import Driver
from tests.support.working import sql


@pytest.fixture
def steps(runtime, monkeypatch):
    """A list that gains an item for each step on any connection of the runtime."""
    counted, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: counted.append(1), 1)
        return connection

    runtime.close()
    monkeypatch.setattr(sqlite3, "connect", counting)
    return counted


@pytest.mark.parametrize("kept_by", ["evidence", "key", "delivery", "job"])
def test_rows_that_are_kept_add_nothing_to_the_cost(runtime, gate, attach, clock, steps, kept_by):
    driver, hook = Driver(runtime), Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")
    rules = {
        "key": {"idempotency_ttl": timedelta(days=300)},
        "delivery": {"notify": [hook]},
        "job": {"retention": timedelta(days=300)},
    }
    if kept_by == "evidence":
        attach(b"a photo")
        [kept] = driver.executions()
    else:
        driver.job("kept", **rules[kept_by])
        kept = driver.cancel(driver.run("kept", key="order-0001"))
    driver.job()
    clock.advance("31d")

    def cost_behind(more_kept):
        """Of deleting 50 rows, once retention has met those that it keeps."""
        copy_execution(runtime, kept.id, more_kept)
        while retention.purge(runtime.store, runtime.blobs, runtime.policy):
            pass
        clock.now -= timedelta(days=31)
        copy_execution(runtime, driver.cancel(driver.run()).id, 49)
        clock.advance("31d")
        steps.clear()
        assert retention.purge(runtime.store, runtime.blobs, runtime.policy) == 50
        return len(steps)

    assert 0 < cost_behind(1) * 1.05 > cost_behind(500)
    assert len(driver.executions()) == 502


def test_compacting_gives_the_space_of_deleted_rows_back(command, gate, runtime, clock, database):
    driver = Driver(runtime)
    driver.job()
    for _ in range(8):
        driver.finish(driver.running(), printed=bytes(500_000))
    clock.advance("31d")
    kept = driver.finish(driver.running(), printed=b"kept")
    retention.purge(runtime.store, runtime.blobs, runtime.policy)
    assert "stop its servers and workers first" in command("db", "compact")[2]
    gate.close()
    status, out, _ = command("db", "compact", "--json")
    sizes = json.loads(out)
    assert (status, sizes["sizeAfter"]) == (0, runtime.store.path.stat().st_size)
    assert sizes["sizeBefore"] > 4_000_000 > 4 * sizes["sizeAfter"]
    assert sql(database, "PRAGMA journal_mode") == [("wal",)]
    assert (gate.executions.output(kept.id), gate.db.check().problems) == ("kept", [])
