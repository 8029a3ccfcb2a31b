"""What is particular to SQLite: group commit, the queue, the lock between processes, the plans."""

import asyncio
import os
import re
import threading
from contextlib import closing, contextmanager

import pytest

from oncegate.adapters.sql.sqlite import changes, disk, lock, writer
from oncegate.adapters.sql.sqlite.store import SqliteStore
from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Conflict, Unavailable
from oncegate.domain.jobs.placement import Placement
from oncegate.domain.paging import Paging
from oncegate.domain.queue.turns import Backlog
from oncegate.ports.store import batchable, urgent
from tests.support.waiting import eventually


@pytest.fixture
def store(runtime):
    return runtime.store


def note(tx, name):
    tx.peppers.add(name)
    return name


def refuse(tx, name):
    note(tx, name)
    raise Conflict


def noted(store):
    return list(store.read(lambda tx: tx.peppers.known()))[1:]


@contextmanager
def busy(store):
    """Keep the writer in a batch, so that what is submitted meanwhile forms the next."""
    entered, leave = threading.Event(), threading.Event()
    store.write_later(urgent(lambda tx: (entered.set(), leave.wait(30))))
    assert entered.wait(30)
    try:
        yield
    finally:
        leave.set()


def together(store, *writes):
    async def submit():
        with busy(store):
            waiting = [store.write_async(*write) for write in writes]
            await asyncio.sleep(0)
        return await asyncio.gather(*waiting, return_exceptions=True)

    return asyncio.run(submit())


def test_waiting_writes_share_one_commit_and_a_refusal_undoes_only_itself(store):
    def seen_from_outside(tx):
        return noted(store)

    results = together(store, (note, "a"), (refuse, "b"), (note, "c"), (seen_from_outside,))

    assert [results[0], type(results[1]), *results[2:]] == ["a", Conflict, "c", []]
    assert noted(store) == ["a", "c"]


def test_a_lost_transaction_fails_its_whole_batch(store):
    def lose(tx):
        tx.db.cursor.execute("ROLLBACK", {})
        raise OSError

    results = together(store, (note, "a"), (refuse, "b"), (lose,), (note, "c"))

    assert {type(result) for result in results} == {Unavailable}
    assert (store.write(note, "d"), noted(store)) == ("d", ["d"])


def test_a_full_queue_refuses_but_keeps_room_for_what_is_urgent(store, monkeypatch):
    monkeypatch.setattr(writer, "BACKLOG", 2)

    async def flood():
        with busy(store):
            waiting = [store.write_async(note, name) for name in "ab"]
            with pytest.raises(Unavailable):
                await store.write_async(note, "c")
            waiting.append(store.write_async(urgent(lambda tx: note(tx, "revocation"))))
            await asyncio.sleep(0)
        await asyncio.gather(*waiting)

    asyncio.run(flood())
    assert noted(store) == ["revocation", "a", "b"]


def test_a_write_inside_a_write_raises(store):
    with pytest.raises(RuntimeError, match="inside a write"):
        store.write(lambda tx: store.write(note, "a"))


def test_a_caller_that_gives_up_does_not_disturb_the_others(store):
    async def give_up():
        with busy(store):
            store.write_async(note, "a").cancel()
            other = store.write_async(note, "b")
        return await other

    assert asyncio.run(give_up()) == "b"


def test_a_lookup_sees_what_was_committed_before_it_was_asked(store):
    def known(tx):
        return tx.peppers.known()[1:]

    def fail(tx):
        raise Conflict

    async def look():
        earlier, failing = store.peek(known), store.peek(fail)
        store.write(note, "a")
        same_turn = await store.peek(known)
        store.write(note, "b")
        return same_turn, await store.peek(known), earlier.done(), type(failing.exception())

    assert asyncio.run(look()) == (["a"], ["a", "b"], True, Conflict)


def test_commits_are_synced_and_constraints_are_on(store):
    def pragmas(tx):
        names = "synchronous", "journal_mode", "foreign_keys"
        return [tx.db.cursor.execute(f"PRAGMA {name}", {}).fetchall()[0][0] for name in names]

    assert store.write(pragmas) == [2, "wal", 1]


def test_a_lock_that_is_never_freed_times_out(store, monkeypatch):
    monkeypatch.setattr(lock, "TIMEOUT", 0.05)
    with closing(lock.WriteLock(store.path)) as other, other:
        with pytest.raises(Unavailable, match="Another process"):
            store.write(note, "a")
        assert noted(store) == []
    assert store.write(note, "a") == "a"


def test_a_writer_with_endless_work_lets_another_in(store, runtime):
    done = threading.Event()

    @urgent
    def again(tx):
        done.wait(0.002)
        if not done.is_set():
            threading.Thread(target=store.write_later, args=[again]).start()

    for _ in range(4):
        store.write_later(again)
    with closing(SqliteStore(store.path, runtime.keyring)) as other:
        try:
            written = [other.write(note, str(n)) for n in range(10)]
        finally:
            done.set()
    assert noted(store) == written


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_fork_while_the_store_is_never_idle(store):
    done, statuses = threading.Event(), []

    @urgent
    def again(tx):
        if not done.is_set():
            threading.Thread(target=store.write_later, args=[again]).start()
            done.wait(0.002)

    def read():
        while not done.is_set():
            store.read(lambda tx: done.wait(0.002))

    def fork(name):
        if (child := os.fork()) == 0:
            try:
                store.write(note, name)
                os._exit(0)
            finally:
                os._exit(1)
        statuses.append(os.waitpid(child, 0)[1])

    store.subscribe(lambda: None, "anything")
    store.write_later(again)
    threads = [threading.Thread(target=read, daemon=True)]
    threads += [threading.Thread(target=fork, args=[name], daemon=True) for name in "abcd"]
    try:
        for thread in threads:
            thread.start()
        eventually(lambda: len(statuses) == 4, 60)
    finally:
        done.set()
    assert (statuses, sorted(noted(store))) == ([0] * 4, list("abcd"))


@pytest.mark.parametrize("way", ["socket", "polling"])
def test_either_way_alone_wakes_another_process(store, runtime, monkeypatch, way):
    if way == "socket":
        monkeypatch.setattr(changes, "POLL", 600)
    else:
        monkeypatch.setattr(changes, "SOCKETS", 0)
    heard = threading.Semaphore(0)
    with closing(SqliteStore(store.path, runtime.keyring)) as other:

        def announce():
            other.write(lambda tx: tx.db.announce("topic"))

        leave = store.subscribe(heard.release, "topic")
        assert heard.acquire(timeout=30)
        announce()
        assert heard.acquire(timeout=30)
        leave()
        announce()  # the watcher wakes, and finds that it is no longer wanted


def test_the_log_shrinks_again_after_a_long_read(runtime, monkeypatch):
    monkeypatch.setattr(disk, "TIDY_EVERY", 0)
    store = SqliteStore(runtime.store.path, runtime.keyring)
    wal = store.path.with_name("oncegate.db-wal")
    with store.snapshot() as reader:
        reader.exec_driver_sql("SELECT * FROM peppers").all()
        for letter in "abc":
            store.write(note, letter * (disk.WAL_LIMIT // 4))
        assert wal.stat().st_size > disk.WAL_LIMIT
    store.write(note, "small")
    eventually(lambda: wal.stat().st_size <= disk.WAL_LIMIT)
    store.close()


def test_a_missing_file_is_not_made(runtime, tmp_path):
    store = SqliteStore(tmp_path / "missing.db", runtime.keyring)
    for operation in (store.read, store.write):
        with pytest.raises(Unavailable):
            operation(note, "a")
    assert not list(tmp_path.glob("missing*"))


def test_writing_an_execution_builds_no_table_for_a_check_or_an_index(store):
    def steps(tx):
        raw = tx.db.cursor.connection
        return {step[1] for step in raw.execute("EXPLAIN INSERT INTO executions DEFAULT VALUES")}

    assert store.write(steps) & {"Insert", "OpenEphemeral"} == {"Insert"}


def test_no_busy_query_scans_or_sorts_a_table_that_grows(store, apply):
    apply('[jobs.report]\ncommand = ["true"]')
    backlog, page = Backlog("default", "{}", Placement()), Paging(count_limit=1000)

    def plans(tx):
        raw, statements = tx.db.cursor.connection, []
        raw.set_trace_callback(statements.append)
        tx.queue.take_next(backlog, 0)
        tx.queue.take_of(backlog, 1)
        tx.queue.take_due(8)
        tx.queue.next_due_at()
        tx.queue.busy(1)
        tx.queue.first_queued(1)
        tx.queue.overdue(10)
        tx.queue.held_by("worker")
        tx.jobs.take_due(10)
        tx.jobs.next_fire_at()
        tx.executions.receipt(1, "operator", b"key")
        tx.executions.latest(1, 10)
        tx.executions.page("default", None, filters.Executions(), page)
        tx.executions.page("default", Grant.of(["report"], []), filters.Executions(), page)
        tx.audit.page("default", None, filters.Audit(), page)
        tx.tokens.page("default", filters.Tokens(), page)
        raw.set_trace_callback(None)
        return {
            sql: " | ".join(row[3] for row in raw.execute(f"EXPLAIN QUERY PLAN {sql}"))
            for sql in statements
        }

    found = store.read(plans)
    slow = re.compile("SCAN (?!CONSTANT ROW)|TEMP B-TREE")
    assert {sql: plan for sql, plan in found.items() if slow.search(plan)} == {}
    by_job = [
        plan
        for sql, plan in found.items()
        if "seq \nFROM executions \nWHERE executions.job_id" in sql
    ]
    assert {"ix_executions_job " in plan for plan in by_job if "waiting_for" not in plan} == {True}
    assert {"ix_executions_open " in plan for plan in by_job if "waiting_for" in plan} == {True}


@pytest.mark.parametrize("changes_first", [False, True])
def test_of_writes_that_share_a_savepoint_only_the_failing_one_is_undone(store, changes_first):
    @batchable
    def body(tx, name):
        if name != "bad" or changes_first:
            note(tx, name)
        if name == "bad":
            raise ValueError
        return name

    first, failed, last = together(store, (body, "a"), (body, "bad"), (body, "b"))
    assert (first, type(failed), last, noted(store)) == ("a", ValueError, "b", ["a", "b"])
