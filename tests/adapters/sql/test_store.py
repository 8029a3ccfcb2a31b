"""What every store must do. Each test runs on SQLite and on PostgreSQL."""

import asyncio
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from oncegate.adapters.sql.schema.access import peppers
from oncegate.domain import filters
from oncegate.domain.errors import Conflict, Unavailable
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports.store import consistent
from tests.support.driver import Driver, definition
from tests.support.races import at_once
from tests.support.waiting import eventually

pytestmark = pytest.mark.both_databases


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def elsewhere(runtime):
    """The same database, as another process has it."""
    other = Runtime(runtime.setup).open()
    yield Driver(other)
    other.close()


def added(store):
    return store.read(lambda tx: tx.peppers.known())[1:]


def add(tx, *names, then=None):
    for name in names:
        tx.peppers.add(name)
    if then:
        raise then
    return names


@pytest.mark.parametrize("error", [Conflict("No."), KeyError("a bug")], ids=["refusal", "bug"])
def test_a_body_that_raises_leaves_nothing(runtime, error):
    with pytest.raises(type(error)):
        runtime.store.write(add, "a", "b", then=error)
    assert runtime.store.write(add, "c") == ("c",)
    assert added(runtime.store) == ["c"]


def test_a_broken_unique_key_undoes_the_whole_body_and_names_no_value(runtime):
    with pytest.raises(Unavailable) as raised:
        runtime.store.write(add, "first", "s3cret", "s3cret")
    assert "s3cret" not in str(raised.value)
    assert added(runtime.store) == []


def test_a_write_is_seen_only_once_it_has_committed(runtime, elsewhere):
    def add_and_look(tx):
        add(tx, "a")
        return added(elsewhere.runtime.store)

    assert runtime.store.write(add_and_look) == []
    assert added(elsewhere.runtime.store) == ["a"]


def test_async_writes_fail_alone(runtime):
    async def main():
        store = runtime.store
        writes = [store.write_async(add, str(n), then=n % 2 and Conflict()) for n in range(40)]
        results = await asyncio.gather(*writes, return_exceptions=True)
        assert [isinstance(each, Conflict) for each in results] == [False, True] * 20
        return [
            await read(lambda tx: tx.peppers.known()) for read in (store.read_async, store.peek)
        ]

    for seen in asyncio.run(main()):
        assert sorted(map(int, seen[1:])) == list(range(0, 40, 2))


def test_closing_finishes_what_waits_and_a_later_call_opens_again(runtime):
    for name in "abcdefgh":
        runtime.store.write_later(add, name)
    runtime.store.close()
    assert sorted(added(runtime.store)) == list("abcdefgh")


def test_a_write_inside_a_write_is_a_bug(runtime):
    with pytest.raises(RuntimeError):
        runtime.store.write(lambda tx: runtime.store.write(add, "a"))


def test_a_lock_loses_no_update(driver, elsewhere):
    driver.user("ada")

    def count(tx):
        user = tx.users.lock("ada")
        tx.users.save(replace(user, generation=user.generation + 1))

    before = driver.read(lambda tx: tx.users.named("ada")).generation
    at_once(*[lambda on=on: on.write(count) for on in (driver, elsewhere) * 8])
    assert driver.read(lambda tx: tx.users.named("ada")).generation == before + 16


def test_time_is_the_clocks_or_else_real_to_the_millisecond(runtime, clock):
    assert (
        runtime.store.write(lambda tx: tx.now) == runtime.store.read(lambda tx: tx.now) == clock.now
    )
    real = Runtime(replace(runtime.setup, clock=None))
    for run in (real.store.read, real.store.write):
        before = datetime.now(UTC) - timedelta(milliseconds=1)
        now = run(lambda tx: tx.now)
        assert before <= now <= datetime.now(UTC)
        assert now.microsecond % 1000 == 0
    real.close()


@pytest.mark.parametrize(
    ("table", "change", "constraint"),
    [
        ("tokens", "key_id = 'short'", "ck_tokens_key_id"),
        ("users", "role = 'root', permissions = ''", "ck_users_role"),
        ("users", "role = 'buyer'", "ck_users_permissions"),
        ("devices", "status = 'REVOKED'", "ck_devices_status"),
        ("devices", "revoked_at = 1", "ck_devices_status"),
        ("devices", "user_id = (SELECT id FROM users)", "ck_devices_binding"),
        ("jobs", "enabled = false, next_fire_at = 1", "ck_jobs_fires"),
        ("executions", "ended_at = 1", "ck_executions_status"),
        ("executions", "lease_ends_at = 1", "ck_executions_lease"),
        ("executions", "due_at = NULL", "ck_executions_waiting"),
        ("executions", "trigger_type = 'SCHEDULED'", "ck_executions_slot"),
        ("executions", "fingerprint = NULL", "ck_executions_receipt"),
        ("executions", "key_digest = fingerprint", "(?i)unique"),
        (
            "executions",
            "trigger_type = 'SCHEDULED', cause = 'schedule', scheduled_for = 1",
            "(?i)unique",
        ),
    ],
)
def test_the_database_itself_holds_the_rules(driver, table, change, constraint):
    driver.job()
    driver.token()
    driver.user(can=["tokens:read"])
    driver.device()
    driver.run(key="key-0001")
    driver.run(key="key-0002")
    with driver.runtime.store.exclusive() as connection:
        with pytest.raises(Exception, match=constraint):
            connection.execute(text(f"UPDATE {table} SET {change}"))
        connection.rollback()


def test_a_row_cannot_refer_to_nothing(driver):
    driver.job()
    orphan = replace(driver.stored(driver.run()), id="another", job_id=999)
    with pytest.raises(Unavailable):
        driver.write(lambda tx: tx.executions.add(orphan))


def test_removing_an_execution_takes_its_output_along(driver):
    driver.job()
    execution = driver.finish(driver.running(), printed=b"\x00\xff binary")
    assert driver.read(lambda tx: tx.output.since(execution.id, 0))[0].data == b"\x00\xff binary"
    driver.write(lambda tx: tx.executions.remove([execution.id]))
    assert driver.read(lambda tx: tx.output.since(execution.id, 0)) == []


def test_pages_cover_a_list_once_and_count_it(driver):
    driver.job()
    newest_first = [driver.run().id for _ in range(7)][::-1]

    def page(*paging, tenant="default", **where):
        found = driver.read(
            lambda tx: tx.executions.page(
                tenant, None, filters.Executions(**where), Paging(*paging)
            )
        )
        return [each.id for each in found.records], found.total

    assert [page(n, 3) for n in (1, 2, 3, 4)] == [
        (newest_first[start : start + 3], 7) for start in (0, 3, 6, 9)
    ]
    assert page(1, 2, 5) == (newest_first[:2], 5)
    assert page(2**31 - 1, 2**31 - 1) == ([], 7)
    assert page(tenant="other") == page(status=Status.SUCCESS) == ([], 0)


def test_a_search_takes_wildcards_as_text(driver):
    for name in ("100%", "100x", "a_b", "AxB", "c\\d"):
        driver.token(name)

    def search(words):
        found = driver.read(lambda tx: tx.tokens.page("default", filters.Tokens(words), EVERYTHING))
        return sorted(token.account for token in found.records)

    assert list(map(search, ["%", "_", "axb", "\\"])) == [["100%"], ["a_b"], ["AxB"], ["c\\d"]]


def test_a_nul_in_a_lookup_finds_nothing(driver):
    driver.job()
    driver.user("ada")
    assert driver.read(lambda tx: tx.users.named("ada\0")) is None
    assert driver.write(lambda tx: tx.executions.lock("\0")) is None
    assert driver.read(lambda tx: tx.jobs.get("default", "report\0")) is None
    where = filters.Audit(actor="olive\0")
    assert driver.read(lambda tx: tx.audit.page("default", None, where, Paging(1, 5))).total == 0


def test_subscribers_hear_of_another_process_until_they_leave(driver, elsewhere):
    elsewhere.apply(definition())
    seen, stayed = [], threading.Event()
    leave = driver.runtime.store.subscribe(lambda: seen.append(len(driver.executions())))
    eventually(lambda: seen)
    elsewhere.run()
    eventually(lambda: 1 in seen)
    driver.runtime.store.subscribe(stayed.set)
    leave()
    elsewhere.run()
    assert stayed.wait(30)
    stayed.clear()
    elsewhere.run()
    assert stayed.wait(30)
    assert 3 not in seen


def announce(tx, *topics):
    tx.db.announce(*topics)


@pytest.mark.parametrize("from_elsewhere", [False, True])
def test_a_commit_wakes_only_the_subscribers_of_its_topics(driver, elsewhere, from_elsewhere):
    store, heard = driver.runtime.store, []
    write = (elsewhere if from_elsewhere else driver).write
    store.subscribe(lambda: heard.append("listening"), "never")
    eventually(lambda: heard)  # when the store starts to listen, it wakes everyone
    store.subscribe(lambda: heard.append("a or b"), "a", "b")
    store.subscribe(lambda: heard.append("last"), "last 订单")
    write(announce, "a", "b", "c")
    write(announce, "c")
    write(announce, "last 订单")
    eventually(lambda: "last" in heard)
    assert heard == ["listening", "a or b", "last"]


@pytest.mark.parametrize("others", [3000, 20_000])
def test_no_topic_is_lost_among_many(driver, elsewhere, others):
    heard = threading.Semaphore(0)
    driver.runtime.store.subscribe(heard.release, "wanted")
    assert heard.acquire(timeout=30)
    for turn in range(6):
        elsewhere.write(announce, "wanted", *(f"{turn} {n}" for n in range(others)))
        assert heard.acquire(timeout=30)


def test_a_consistent_read_does_not_see_what_is_committed_during_it(runtime):
    @consistent
    def twice(tx):
        before = tx.peppers.known()
        runtime.store.write(add, "a")
        return before, tx.peppers.known()

    before, after = runtime.store.read(twice)
    assert before == after != runtime.store.read(lambda tx: tx.peppers.known())


def test_a_snapshot_neither_changes_nor_writes(runtime):
    with runtime.store.snapshot() as connection:
        before = connection.execute(peppers.select()).all()
        runtime.store.write(add, "a")
        assert connection.execute(peppers.select()).all() == before
    with pytest.raises(Unavailable), runtime.store.snapshot() as connection:
        connection.execute(peppers.delete())


def test_maintenance_is_all_or_nothing(runtime):
    with suppress(KeyError), runtime.store.exclusive() as connection:
        connection.execute(text("DROP TABLE peppers"))
        raise KeyError
    assert runtime.store.write(add, "a") == ("a",)
