"""One transaction on one PostgreSQL connection."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

import psycopg

from oncegate.adapters.sql import tenant_locks
from oncegate.adapters.sql.postgres.bulk import DIALECT, bulk_form, parameters
from oncegate.adapters.sql.postgres.connections import PATIENCE, STATEMENT, DbConnection
from oncegate.adapters.sql.statements import Connection, Row, Statement
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import from_millis
from oncegate.ports.store import Clock

T = TypeVar("T")

_NOW = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_NOW}"
_BEGIN_SNAPSHOT = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_NOW}"
# An insert waits if another transaction is inserting the same key. That would hold up the whole
# batch, so the wait is short.
_BEGIN_INSERTS = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '100ms'"


class Session(Connection):
    def __init__(self, connection: DbConnection, clock: Clock | None) -> None:
        self._connection, self._clock, self._cursor = connection, clock, connection.cursor()
        super().__init__(self._cursor, DIALECT)
        self.committing = self._snapshot = False

    @cached_property
    def now(self) -> datetime:  # type: ignore[override]
        """The database's time. It is read again after a lock, as a lease may end in the wait."""
        return self._clock() if self._clock else self._ask_time(_NOW)

    def begin(self, *, writing: bool, consistent: bool) -> None:
        self._connection.patience, self._snapshot = PATIENCE, consistent and not writing
        time = self._ask_time(_BEGIN_WRITE if writing else _BEGIN_SNAPSHOT if consistent else _NOW)
        self.now = self._clock() if self._clock else time
        self._connection.patience = STATEMENT + 1

    def in_lock_order(self, body: Callable[[], T]) -> T:
        """Run *body*, and start over whenever it needs a tenant's lock that it must not wait for.

        Each restart takes one more lock at the outset, so the restarts come to an end.
        """
        while True:
            try:
                return body()
            except tenant_locks.StartOver as late:
                self._connection.rollback()
                self.announced.clear()
                self.budget.renew()
                self.tenants_locked.clear()
                self.begin(writing=True, consistent=False)
                for tenant in late.tenants:
                    tenant_locks.lock(self, tenant)

    def begin_inserts(self) -> None:
        self._cursor.execute(_BEGIN_INSERTS, prepare=False)

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        sql = statement.compiled(DIALECT).sql
        with self._running(statement):
            self._cursor.execute(sql, _parameters(statement, values))
        return self._cursor.rowcount

    def run_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> None:
        if len(sets) < 2:
            return super().run_each(statement, sets)
        sql = statement.compiled(DIALECT).sql
        with self._running(statement):  # psycopg sends these as one pipeline.
            return self._cursor.executemany(sql, [_parameters(statement, each) for each in sets])

    def all_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> Sequence[Row]:
        if len(sets) > 1 and (bulk := bulk_form(statement)):
            encoded = [each for values in sets if (each := bulk.encode(values))]
            if len(encoded) == len(sets):
                with self._running(statement):
                    self._cursor.execute(bulk.sql, parameters(encoded))
                return [row[1:] for row in self._cursor.fetchall()]
        return super().all_each(statement, sets)

    def commit(self) -> None:
        self.committing = True
        self._connection.commit()

    def end(self) -> None:
        if self._connection.in_transaction:
            try:
                # psycopg forgets its prepared statements at a rollback, so a snapshot commits.
                if self._snapshot:
                    self._connection.commit()
                else:
                    self._connection.rollback()
            except psycopg.Error:
                self._connection.close()

    @contextmanager
    def _running(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.UntranslatableCharacter:
            raise Invalid("The text has a character that the database's encoding lacks.") from None
        if statement.waits:
            vars(self).pop("now", None)

    def _ask_time(self, sql: str) -> datetime:
        self._cursor.execute(sql, prepare=sql is _NOW)
        self._cursor.nextset()
        return from_millis(self._cursor.fetchall()[0][0])


def _parameters(statement: Statement, values: Mapping[str, Any]) -> dict[str, Any]:
    """PostgreSQL cannot store a NUL. A query looks for NULL in its place, and finds nothing."""
    nuls = [name for name, value in values.items() if isinstance(value, str) and "\0" in value]
    if nuls and not statement.is_query:
        raise Invalid("Text cannot hold a NUL character.")
    return {**statement.compiled(DIALECT).constants, **values, **dict.fromkeys(nuls)}
