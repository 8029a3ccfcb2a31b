"""Running statements on the `sqlite3` module's cursor, by its quickest way."""

import math
from typing import Any

from sqlalchemy.dialects import sqlite

from oncegate.adapters.sql.statements import Connection, Cursor, Statement

_DIALECT = sqlite.dialect(paramstyle="qmark")

_NULL = math.nan
"""SQLite takes a NaN as NULL. For `None`, the module would first search for an adapter in vain."""


class Session(Connection):
    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor, _DIALECT)

    def run(self, statement: Statement, /, **values: Any) -> int:
        sql, constants, _, order = statement.compiled(_DIALECT)
        if constants:
            values = {**constants, **values}
        self.cursor.execute(sql, [_NULL if (v := values[name]) is None else v for name in order])
        return self.cursor.rowcount
