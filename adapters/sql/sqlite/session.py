"""Runs statements on the `sqlite3` module's cursor, which binds values fastest by position."""

import math
from collections.abc import Mapping
from typing import Any

from sqlalchemy.dialects import sqlite

from oncegate.adapters.sql.statements import Connection, Cursor, Statement

_DIALECT = sqlite.dialect(paramstyle="qmark")

_NULL = math.nan
"""SQLite takes a NaN as NULL. For `None`, the module would first search for an adapter in vain."""


class Session(Connection):
    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor, _DIALECT)

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        compiled = statement.compiled(_DIALECT)
        if compiled.constants:
            values = {**compiled.constants, **values}
        given = map(values.__getitem__, compiled.order)
        self.cursor.execute(compiled.sql, [_NULL if each is None else each for each in given])
        return self.cursor.rowcount
