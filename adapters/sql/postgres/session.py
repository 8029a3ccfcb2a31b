"""One run of one body, on one connection."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from oncegate.adapters.sql import tenant_locks
from oncegate.adapters.sql.postgres.connections import PATIENCE, STATEMENT, DbConnection
from oncegate.adapters.sql.postgres.sets import for_sets, parameters
from oncegate.adapters.sql.statements import Connection, Row, Statement
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import from_millis
from oncegate.ports.store import Clock

T = TypeVar("T")

DIALECT = PGDialect_psycopg(paramstyle="pyformat")  # type: ignore[no-untyped-call]

_NOW = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_NOW}"
_BEGIN_SNAPSHOT = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_NOW}"
# A whole batch waits with an insert that meets an unfinished one, so it soon gives up.
_BEGIN_INSERTS = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '100ms'"


class Session(Connection):
    def __init__(self, connection: DbConnection, clock: Clock | None) -> None:
        self._connection, self._clock, self._cursor = connection, clock, connection.cursor()
        super().__init__(self._cursor, DIALECT)
        self.committing = self._snapshot = False

    @cached_property
    def now(self) -> datetime:  # type: ignore[override]
        """It is read again only after a lock, since a lease may have run out during the wait."""
        return self._clock() if self._clock else self._ask_time(_NOW)

    def begin(self, *, writing: bool, consistent: bool) -> None:
        self._connection.patience, self._snapshot = PATIENCE, consistent and not writing
        time = self._ask_time(_BEGIN_WRITE if writing else _BEGIN_SNAPSHOT if consistent else _NOW)
        self.now = self._clock() if self._clock else time
        self._connection.patience = STATEMENT + 1

    def in_lock_order(self, body: Callable[[], T]) -> T:
        """Each new start holds one more tenant's lock from the outset, so this comes to an end."""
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
        compiled = statement.compiled(self.dialect)
        sql, values = compiled.sql, {**compiled.constants, **values}
        if nuls := [name for name, v in values.items() if isinstance(v, str) and "\0" in v]:
            if not sql.startswith("SELECT"):
                raise Invalid("Text cannot hold a NUL character.")
            values |= dict.fromkeys(nuls)  # no stored text can match it, and none matches NULL
        self._execute(sql, values, waits=statement.waits)
        return self._cursor.rowcount

    def run_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> None:
        # It is planned each time, since a plan made for a small table would read a large one whole.
        if not self._run_together(statement, sets, prepare=False):
            super().run_each(statement, sets)

    def all_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> Sequence[Row]:
        if not self._run_together(statement, sets):
            return super().all_each(statement, sets)
        return [row[1:] for row in self._cursor.fetchall()]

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

    def _run_together(
        self, statement: Statement, sets: Sequence[Mapping[str, Any]], prepare: bool | None = None
    ) -> bool:
        """Returns False, and does nothing, unless the sets can go in one statement."""
        if len(sets) < 2 or (form := for_sets(statement, DIALECT)) is None:
            return False
        encoded = [each for values in sets if (each := form.encode(values)) is not None]
        if len(encoded) < len(sets):
            return False
        self._execute(form.sql, parameters(encoded), waits=statement.waits, prepare=prepare)
        return True

    def _execute(
        self, sql: str, values: Mapping[str, Any], *, waits: bool, prepare: bool | None = None
    ) -> None:
        try:
            self._cursor.execute(sql, values, prepare=prepare)
        except psycopg.errors.UntranslatableCharacter:
            raise Invalid("The text has a character that the database's encoding lacks.") from None
        if waits:
            vars(self).pop("now", None)

    def _ask_time(self, sql: str) -> datetime:
        self._cursor.execute(sql, prepare=sql is _NOW)
        self._cursor.nextset()
        return from_millis(self._cursor.fetchall()[0][0])
