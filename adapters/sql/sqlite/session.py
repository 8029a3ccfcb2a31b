"""Running statements on the `sqlite3` module's cursor, by its quickest way."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy.dialects import sqlite

from oncegate.adapters.sql.statements import Cursor, Row, SharedConnection, Statement

_DIALECT = sqlite.dialect(paramstyle="qmark")

_NULL = math.nan
"""SQLite takes a NaN as NULL. For `None`, the module would first search for an adapter in vain."""


class Session(SharedConnection):
    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor, _DIALECT)

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        compiled = statement.compiled(_DIALECT)
        if compiled.constants:
            values = {**compiled.constants, **values}
        given = map(values.__getitem__, compiled.order)
        self.cursor.execute(compiled.sql, [_NULL if each is None else each for each in given])
        return self.cursor.rowcount


class ReadSession(Session):
    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor)
        self.shared: dict[tuple[object, ...], Sequence[Row]] | None = None
        """While several bodies read one snapshot: the rows of each query so far."""

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        if self.shared is None:
            return super().fetch(statement, values)
        if (rows := self.shared.get(key := (statement, *values.items()))) is None:
            self.execute(statement, values)
            rows = self.shared[key] = self.cursor.fetchall()
        return rows
