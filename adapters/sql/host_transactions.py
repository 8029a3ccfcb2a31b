"""Writing inside a transaction of the host application, which alone commits it or rolls it back.

Nothing is announced: NOTIFY would make the host's commit take a server-wide lock. Workers look for
due executions several times a second anyway.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

import psycopg
import sqlalchemy
from psycopg import errors
from sqlalchemy.orm import Session, scoped_session

from oncegate.adapters.sql.postgres.bulk import DIALECT
from oncegate.adapters.sql.postgres.connections import unavailable
from oncegate.adapters.sql.statements import Connection, Cursor
from oncegate.adapters.sql.transaction import SqlTx
from oncegate.domain.errors import Conflict, Invalid, Misconfigured, OncegateError
from oncegate.domain.instants import from_millis
from oncegate.domain.values import Frozen
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock, Store

T = TypeVar("T")

RUNS = 3

_PLACE = """
    SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database(),
        quote_ident(current_schema())
"""
_STATE = """
    SELECT current_setting('search_path'),
        floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint
"""
_SET_PATH = "SELECT set_config('search_path', %(path)s, true)"


class Place(Frozen):
    """Where a connection leads. A URL cannot tell, because one server may have many addresses."""

    server: str
    database: str
    schema: str


class HostTransactions:
    def __init__(self, store: Store, keyring: Keyring, clock: Clock | None) -> None:
        self._store, self._keyring, self._clock = store, keyring, clock
        self._own: Place | None = None

    def join(self, given: object) -> "HostTransaction":
        return HostTransaction(_connection(given), self._run)

    def _run(self, cursor: Cursor, body: Callable[[SqlTx], T]) -> T:
        """The host's search path is put back afterwards, or else by the savepoint's rollback."""
        schema = self._require_same_database(_place(cursor)).schema
        cursor.execute(_STATE, {})
        [(hosts_path, millis)] = cursor.fetchall()
        cursor.execute(_SET_PATH, {"path": f"{schema}, pg_temp"})
        db = Connection(cursor, DIALECT)
        db.now = self._clock() if self._clock else from_millis(millis)
        result = body(SqlTx(db, self._keyring, {}))
        cursor.execute(_SET_PATH, {"path": hosts_path})
        return result

    def _require_same_database(self, hosts: Place) -> Place:
        own = self._own
        if own is None or own.server != hosts.server:  # The server may have been restarted.
            own = self._own = self._store.read(_own_place)
        if own.server != hosts.server:
            raise Misconfigured(
                "The connection leads to another PostgreSQL server than the gate's."
            )
        if own.database != hosts.database:
            raise Misconfigured(
                f"The connection leads to the database {hosts.database!r}, but the gate's is "
                f"{own.database!r}; one transaction cannot span two."
            )
        return own


class HostTransaction(Frozen):
    """Each write has a savepoint, so one that fails leaves the host's transaction as it was."""

    connection: sqlalchemy.Connection
    run: Callable[[Cursor, Callable[[SqlTx], Any]], Any]

    def write(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        for _ in range(RUNS):
            try:
                return self._once(lambda tx: body(tx, *args, **kwargs))
            except (psycopg.Error, sqlalchemy.exc.DBAPIError) as error:
                cause = getattr(error, "orig", error)
                failure = _explained(cause)
                if not isinstance(cause, errors.UniqueViolation):
                    break
        raise failure  # It is raised out here, so that the driver's error is not attached.

    def _once(self, body: Callable[[SqlTx], T]) -> T:
        # The driver's own cursor keeps the job's parameters out of the host's SQL log.
        pooled = self.connection.connection
        with self.connection.begin_nested(), closing(pooled.cursor()) as cursor:
            result: T = self.run(cursor, body)
            return result


def _connection(given: object) -> sqlalchemy.Connection:
    if hasattr(given, "run_sync"):
        raise Invalid(
            "An async session or connection cannot be passed itself; write "
            "'await session.run_sync(lambda sync: gate.trigger(..., connection=sync))'."
        )
    connection = given.connection() if isinstance(given, Session | scoped_session) else given
    if not isinstance(connection, sqlalchemy.Connection):
        raise Invalid(
            "The argument 'connection' must be a SQLAlchemy Connection or Session, and this "
            f"{type(given).__name__} is not."
        )
    if (dialect := connection.dialect).driver != "psycopg":
        raise Misconfigured(
            f"The connection uses {dialect.name}+{dialect.driver}, and a trigger can only join one "
            "that uses postgresql+psycopg."
        )
    return connection


def _own_place(tx: Any) -> Place:
    return _place(tx.db.cursor)


def _place(cursor: Cursor) -> Place:
    cursor.execute(_PLACE, {})
    return Place(*cursor.fetchall()[0])


def _explained(error: BaseException) -> OncegateError:
    match error:
        case errors.NoActiveSqlTransaction():
            return Invalid(
                "The connection is in autocommit mode, so it has no transaction to join."
            )
        case errors.InFailedSqlTransaction():
            return Invalid("The connection's transaction has already failed; roll it back first.")
        case errors.UniqueViolation():  # At READ COMMITTED the next run finds the winner instead.
            return Conflict(
                "The key was used after this transaction's snapshot was taken; repeat the "
                "transaction to get that execution."
            )
    return unavailable(error)
