"""The `Store` port on one SQLite file."""

import os
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy

from oncegate.adapters.sql.batching import LoopBatcher, PendingCall, answer_all
from oncegate.adapters.sql.sqlite.changes import ChangeLog, Changes
from oncegate.adapters.sql.sqlite.connections import (
    FAILURES,
    ConnectionPool,
    DbConnection,
    Session,
    WriteConnection,
    connect,
    unavailable,
)
from oncegate.adapters.sql.sqlite.disk import CHECKPOINT_PAGES, WAL_LIMIT, Disk
from oncegate.adapters.sql.sqlite.lock import WriteLock
from oncegate.adapters.sql.sqlite.writer import Writer
from oncegate.adapters.sql.statements import Cursor
from oncegate.adapters.sql.transaction import SqlTx
from oncegate.adapters.threads import Pool
from oncegate.domain.errors import Misconfigured, Unavailable
from oncegate.domain.instants import from_millis
from oncegate.domain.jobs.jobs import Definition
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock, tenant_of

T = TypeVar("T")

READERS, BACKLOG = 8, 4096


class SqliteStore:
    def __init__(self, path: Path, keyring: Keyring, clock: Clock | None = None) -> None:
        self.path = path.resolve()  # or two names for one file would take different locks
        self._keyring = keyring
        self._clock = clock or _system_clock
        self._definitions: dict[int, Definition] = {}
        self._readers = ConnectionPool(self._open_reader)
        self._writing = ConnectionPool(self._open_writer)
        self._disk = Disk(self.path, self._writing)
        self._read_threads = Pool("read", READERS, BACKLOG)
        self._start_afresh()
        with _forking:
            _stores.add(self)

    def read(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        try:
            with self._reading() as connection:
                return body(connection.tx, *args, **kwargs)
        except FAILURES as error:
            raise unavailable(error) from None

    def write(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        future: Future[T] = Future()
        self._writer.submit([PendingCall(body, args, kwargs, future)])
        return future.result()

    def read_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        return self._read_threads.run_for(tenant_of(args), self.read, body, *args, **kwargs)

    def write_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        return self._writes.add(body, args, kwargs)

    def peek(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        return self._peeks.add(body, args, kwargs)

    def write_later(self, body: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        self._writer.submit([PendingCall(body, args, kwargs, None)])

    def subscribe(self, listener: Callable[[], None], /, *topics: str) -> Callable[[], None]:
        return self._changes.subscribers.add(listener, topics)

    async def require_writable(self) -> None:
        if await self._read_threads.run(self._disk.reserve.disk_is_full):
            raise Unavailable("The disk that holds the database is full.")
        # Health checks need no credential, so this writes to disk only after a commit has failed.
        await self.write_async(_rewrite_a_row if self._writer.failing else _write_nothing)

    def warnings(self) -> Sequence[str]:
        return ()

    def close(self) -> None:
        self._changes.subscribers.close()
        self._read_threads.close()
        self._writer.close()
        self._pause()
        self._resume()

    def create(self) -> None:
        # Only if it is missing: closing a descriptor drops the process's POSIX locks on the file.
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)

    @contextmanager
    def snapshot(self) -> Iterator[sqlalchemy.Connection]:
        with self._maintenance("query_only = ON") as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[sqlalchemy.Connection]:
        with self._maintenance() as connection, closing(WriteLock(self.path)) as lock, lock:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    @contextmanager
    def _maintenance(self, *pragmas: str) -> Iterator[sqlalchemy.Connection]:
        if not self.path.is_file():
            raise Misconfigured(f"There is no database at {self.path}; run 'oncegate init'.")
        engine = sqlalchemy.create_engine(
            "sqlite://",
            creator=partial(connect, self.path, *pragmas),
            poolclass=sqlalchemy.NullPool,
        )
        try:
            with engine.connect() as connection:
                yield connection
        except sqlalchemy.exc.DBAPIError as error:
            raise unavailable(error.orig or error) from None

    def _look_up(self, peeks: list[PendingCall]) -> None:
        """Run look-ups on the event loop, which costs less than handing them to a thread.

        No writer blocks a reader. The look-ups share one snapshot, which begins after the last of
        them was asked for, so none sees stale data.
        """
        try:
            with self._reading() as connection:
                for peek in peeks:
                    connection.run(peek)
        except Exception as error:
            for peek in peeks:
                peek.error = unavailable(error)
        answer_all(peeks)

    @contextmanager
    def _reading(self) -> Iterator[DbConnection]:
        """Lend a connection inside a read transaction, so that all its queries see one snapshot."""
        connection = self._readers.take()
        try:
            connection.tx.db.now = self._clock()
            connection.raw.execute("BEGIN")
            yield connection
        finally:
            try:
                connection.raw.rollback()
            except BaseException:
                self._readers.discard(connection)  # It would stay on its old snapshot.
                raise
            self._readers.give(connection)

    def _open_reader(self) -> DbConnection:
        raw = connect(self.path, "query_only = ON")
        return DbConnection(raw, self._tx(raw.cursor()))

    def _open_writer(self) -> WriteConnection:
        with ExitStack() as opened:
            log = f"wal_autocheckpoint = {CHECKPOINT_PAGES}", f"journal_size_limit = {WAL_LIMIT}"
            raw = connect(self.path, "foreign_keys = ON", "temp_store = MEMORY", *log)
            opened.callback(raw.close)
            lock = opened.enter_context(closing(WriteLock(self.path)))
            connection = WriteConnection(raw, self._tx(raw.cursor()), lock, ChangeLog(self.path))
            opened.pop_all()
        return connection

    def _tx(self, cursor: Cursor) -> SqlTx:
        return SqlTx(Session(cursor), self._keyring, self._definitions)

    def _start_afresh(self) -> None:
        self._changes = Changes(self.path)
        self._writer = Writer(self._writing, self._clock, self._changes, self._disk)
        self._writes, self._peeks = LoopBatcher(self._writer.submit), LoopBatcher(self._look_up)

    def _pause(self) -> None:
        for pool in (self._writing, self._readers):
            pool.pause()

    def _resume(self) -> None:
        for pool in (self._writing, self._readers):
            pool.resume()


def _write_nothing(tx: SqlTx) -> None:
    """An empty write, which shows that the writer's queue moves and the lock can be taken."""


def _rewrite_a_row(tx: SqlTx) -> None:
    """SQLite skips a write that changes no byte, so this makes a change and takes it back."""
    tx.db.cursor.execute("UPDATE oncegate_version SET version_num = '-' || version_num", {})
    tx.db.cursor.execute("UPDATE oncegate_version SET version_num = substr(version_num, 2)", {})


def _system_clock() -> datetime:
    return from_millis(time.time_ns() // 1_000_000)


# A forked child would inherit SQLite's belief that it holds locks, without the locks. So no
# connection is open during a fork, and the child starts threads of its own.
_stores: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
_paused: list[SqliteStore] = []
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for store in _stores.copy():
        store._pause()
        _paused.append(store)


def _after_fork() -> None:
    while _paused:
        _paused.pop()._resume()
    _forking.release()


def _after_fork_in_child() -> None:
    for store in _paused:
        store._changes.abandon()
        store._start_afresh()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
