"""The `Store` port on a PostgreSQL database."""

import asyncio
import os
import random
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
import sqlalchemy
from psycopg import errors
from psycopg_pool import ConnectionPool

from oncegate.adapters.sql.batching import LoopBatcher, PendingCall, answer_from_thread
from oncegate.adapters.sql.postgres import requirements
from oncegate.adapters.sql.postgres.batches import Batch
from oncegate.adapters.sql.postgres.changes import Changes
from oncegate.adapters.sql.postgres.connections import (
    DbConnection,
    Silence,
    has_lost_primary,
    parse,
    unavailable,
)
from oncegate.adapters.sql.postgres.queues import WorkQueues, fail
from oncegate.adapters.sql.postgres.session import Session
from oncegate.adapters.sql.statements import Connection
from oncegate.adapters.sql.transaction import SqlTx
from oncegate.domain.errors import OncegateError, Unavailable
from oncegate.domain.jobs.jobs import Definition
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock, batchable, consistent, tenant_of, urgent

T = TypeVar("T")

RUNS = 6
MAINTENANCE_LOCK = int.from_bytes(b"oncegate")
_LOST_RACE = (
    errors.UniqueViolation,
    errors.ForeignKeyViolation,  # Retention has deleted a row that the body read.
    errors.DeadlockDetected,
    errors.SerializationFailure,
)


class PostgresStore:
    def __init__(
        self, url: str, keyring: Keyring, clock: Clock | None = None, schema: str | None = None
    ) -> None:
        self._address = parse(url) | {"schema": schema}
        self._keyring, self._clock = keyring, clock
        self._definitions: dict[int, Definition] = {}
        self._checked = False
        self._warnings: list[str] = []
        self._start_afresh()
        _stores.add(self)

    def _start_afresh(self) -> None:
        """Forget all threads and connections. A forked child must not use its parent's."""
        self._opened: WorkQueues | None = None
        self._opening, self._thread = threading.Lock(), threading.local()
        self._changes = Changes(self._address)
        self._peeks = LoopBatcher(partial(self._queue_batch, False))
        self._inserts = LoopBatcher(partial(self._queue_batch, True))
        self._later: set[object] = set()

    def read(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        return self._run(self._queues().usual_pool, False, body, args, kwargs)

    def write(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        queues = self._queues()
        pool = queues.urgent_pool if urgent.is_on(body) else queues.usual_pool
        return self._run(pool, True, body, args, kwargs)

    def read_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        return asyncio.wrap_future(self._submit(self._queues(), False, body, args, kwargs))

    def write_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        if batchable.is_on(body):
            return self._inserts.add(body, args, kwargs)
        return asyncio.wrap_future(self._submit(self._queues(), True, body, args, kwargs))

    def peek(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        return self._peeks.add(body, args, kwargs)

    def write_later(self, body: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        # Skip a write that is already queued: a busy token asks for the same one with each request.
        if (key := (body, args, *kwargs.items())) not in self._later:
            with suppress(Unavailable):
                future = self._submit(self._queues(), True, body, args, kwargs)
                self._later.add(key)
                future.add_done_callback(lambda _: self._later.discard(key))

    def subscribe(self, listener: Callable[[], None], /, *topics: str) -> Callable[[], None]:
        return self._changes.subscribers.add(listener, topics)

    async def require_writable(self) -> None:
        if await self.read_async(_is_read_only):
            raise Unavailable("The database is read-only, as a standby is.")

    def warnings(self) -> Sequence[str]:
        return self._warnings

    def close(self) -> None:
        self._changes.subscribers.close()
        with self._opening:
            opened, self._opened = self._opened, None
        if opened is not None:
            opened.close()

    def create(self) -> None:
        """Do nothing: the PostgreSQL administrator creates the database."""

    @contextmanager
    def snapshot(self) -> Iterator[sqlalchemy.Connection]:
        with self._maintenance("REPEATABLE READ") as connection:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[sqlalchemy.Connection]:
        with self._maintenance("READ COMMITTED") as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MAINTENANCE_LOCK})")
            driver: Any = connection.connection.driver_connection
            if schema := self._address["schema"]:
                requirements.require_schema(driver, schema)
            requirements.require_fit_for_tables(driver)
            yield connection
            connection.commit()

    def _submit(
        self,
        queues: WorkQueues,
        writing: bool,
        body: Callable[..., T],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Future[T]:
        pressing = writing and urgent.is_on(body)
        pool = queues.urgent_pool if pressing else queues.usual_pool
        call = partial(self._run, pool, writing, body, args, kwargs)
        if not writing:
            return queues.reads.submit(call, tenant_of(args))
        return (queues.urgent_writes if pressing else queues.writes).submit(call)

    def _queue_batch(self, writing: bool, calls: list[PendingCall]) -> None:
        queues = self._queues()
        queue = queues.inserts if writing else queues.peeks
        queue.add(calls, partial(self._run_batch, queues, writing))

    def _run_batch(self, queues: WorkQueues, writing: bool, calls: list[PendingCall]) -> None:
        connection = _connection_of(queues.usual_pool)
        session = Session(connection, self._clock)
        batch = Batch(session, self._tx, writing=writing)
        try:
            batch.run(calls)
            unanswered = {*batch.left_out, *batch.postponed}
            answer_from_thread([call for call in calls if call not in unanswered])
            if batch.postponed:
                queues.inserts.add(batch.postponed, partial(self._run_batch, queues, writing))
            self._changes.publish(connection, session.announced)
        except psycopg.Error as error:
            if has_lost_primary(error, connection):
                queues.usual_pool.drain()
            if session.committing or isinstance(error, Silence):
                return fail(calls, unavailable(error))
            batch.left_out = calls  # Nothing was stored. Run alone, only the faulty call fails.
        finally:
            session.end()
            queues.usual_pool.putconn(connection)
        for call in batch.left_out:
            try:
                future = self._submit(queues, writing, call.body, call.args, call.kwargs)
                future.add_done_callback(call.answer_as)
            except OncegateError as error:
                fail([call], error)
        return None

    def _run(
        self,
        pool: ConnectionPool[DbConnection],
        writing: bool,
        body: Callable[..., T],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> T:
        """Run *body* in a transaction. Retry only where it is certain that nothing committed."""
        if writing and vars(self._thread).get("writing"):
            raise RuntimeError("A write inside a write could wait for itself.")
        for run in range(RUNS):
            connection = _connection_of(pool)
            session = Session(connection, self._clock)
            try:
                if writing:
                    self._thread.writing = True
                session.begin(writing=writing, consistent=consistent.is_on(body))
                result = session.in_lock_order(partial(body, self._tx(session), *args, **kwargs))
                if writing:
                    session.commit()
                    self._changes.publish(connection, session.announced)
                return result
            except _LOST_RACE as error:
                failure = unavailable(error)
            except psycopg.Error as error:
                failure = unavailable(error)
                if not has_lost_primary(error, connection):
                    break
                pool.drain()
                if session.committing or isinstance(error, Silence):
                    break
            finally:
                if writing:
                    self._thread.writing = False
                session.end()
                pool.putconn(connection)
            time.sleep(random.uniform(0, 0.01 * run))  # noqa: S311
        raise failure  # Outside `except`, to drop the driver's error, which quotes values.

    def _tx(self, db: Connection) -> SqlTx:
        return SqlTx(db, self._keyring, self._definitions)

    @contextmanager
    def _maintenance(self, isolation: str) -> Iterator[sqlalchemy.Connection]:
        def connect() -> DbConnection:
            connection = DbConnection.to(self._address)
            connection.patience = None  # A migration or a copy has no time limit.
            connection.autocommit = False
            return connection

        engine = sqlalchemy.create_engine(
            "postgresql+psycopg://",
            creator=connect,
            poolclass=sqlalchemy.NullPool,
            isolation_level=isolation,
            use_native_hstore=False,
            hide_parameters=True,
        )
        try:
            self._check_once()
            with engine.connect() as connection:
                yield connection
        except sqlalchemy.exc.DBAPIError as error:
            raise unavailable(error.orig or error) from None
        except psycopg.Error as error:
            raise unavailable(error) from None

    def _check_once(self) -> None:
        if not self._checked:
            with closing(DbConnection.to(self._address)) as connection:
                requirements.require_own_session(connection, self._address)
                problem = requirements.encoding_problem(connection)
            self._warnings, self._checked = [problem] if problem else [], True

    def _queues(self) -> WorkQueues:
        with self._opening:
            if self._opened is None:
                self._opened = WorkQueues(self._address, owner=self)
            return self._opened


def _connection_of(pool: ConnectionPool[DbConnection]) -> DbConnection:
    try:
        return pool.getconn()
    except psycopg.Error:
        raise Unavailable("The database gives no connection.") from None


def _is_read_only(tx: SqlTx) -> bool:
    tx.db.cursor.execute("SHOW transaction_read_only", {})
    return tx.db.cursor.fetchall() == [("on",)]


def _after_fork() -> None:
    for store in _stores:
        store._start_afresh()


_stores: weakref.WeakSet[PostgresStore] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
