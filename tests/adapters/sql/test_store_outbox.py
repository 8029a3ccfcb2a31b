"""The outbox's rows from before alerts, and the cost of a backlog."""

import pytest
from sqlalchemy import text

from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.migrations import migrate
from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.receivers import AlertReceiver, Webhook
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from tests.support.driver import Driver, Notifier

pytestmark = pytest.mark.both_databases

HOOK = Webhook(Secret("https://hooks.invalid/path"), "HOOK_SECRET")
RELEASED = "id execution_id revision webhook origin payload due_at attempts delivered_at error"


def go_back_and_forth(runtime):
    """Return the rows as they were in between."""
    with runtime.store.exclusive() as connection:
        migrate(connection, "downgrade", "0003")
        rows = connection.execute(text("SELECT * FROM deliveries")).mappings().all()
        migrations.upgrade(connection)
    return rows


def test_an_earlier_delivery_is_kept_whole_and_is_sent(runtime):
    driver = Driver(runtime)
    driver.job(notify=[HOOK])
    ended = driver.finish(driver.running(), Status.TIMED_OUT)
    [before] = driver.detail(ended).deliveries
    [row] = go_back_and_forth(runtime)
    assert list(row) == RELEASED.split()
    [after] = driver.detail(ended).deliveries
    for field in "id", "event", "origin", "kind", "payload", "created_at", "due_at", "tries":
        assert getattr(after, field) == getattr(before, field)
    [taken] = driver.write(deliveries.take_due, 8)
    assert deliveries.deliver(runtime.store, Notifier(), *taken).delivered


@pytest.mark.parametrize("status", [Status.CANCELLED, Status.FAILED])
def test_going_back_refuses_to_drop_an_alert(runtime, status):
    driver = Driver(runtime)
    driver.job(notify=[AlertReceiver(Secret("json://a.invalid"), HOOK.on)])
    driver.finish(driver.running(), status)
    with pytest.raises(Conflict, match="would drop the data"):
        go_back_and_forth(runtime)


def test_a_backlog_that_cannot_be_taken_is_not_read(runtime):
    """The work is counted in SQLite's instructions, and in the rows that PostgreSQL reads."""
    driver = Driver(runtime)
    driver.job(notify=[HOOK] * 100)
    driver.cancel(driver.run())
    sending = [each.destination for each, _ in driver.write(deliveries.take_due, 100)]

    def cost(tx):
        def look():
            assert deliveries.seconds_until_due(tx, sending) is None
            assert deliveries.take_due(tx, 100, sending) == []

        def rows_read():
            return tx.db.cursor.execute("""
                SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                WHERE relname = 'deliveries'
            """).fetchall()[0][0]

        if tx.db.dialect.name != "sqlite":
            before = rows_read()
            look()
            return rows_read() - before
        raw, steps = tx.db.cursor.connection, []
        raw.set_progress_handler(lambda: steps.append(1), 1)
        look()
        raw.set_progress_handler(None, 1)
        return len(steps)

    small = driver.write(cost)
    for _ in range(20):
        driver.cancel(driver.run())
    assert driver.write(cost) <= max(2 * small, 50)
