"""Bulk forms of queries and inserts: one statement that runs for many sets of values.

The sets travel as one JSON array of arrays, which costs far less to encode than parameters do.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import (
    BindParameter,
    Boolean,
    Integer,
    LargeBinary,
    String,
    Table,
    bindparam,
    select,
)
from sqlalchemy.dialects.postgresql.base import PGCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from oncegate.adapters.sql.statements import Insert, Statement

DIALECT = PGDialect_psycopg(paramstyle="pyformat")  # type: ignore[no-untyped-call]

_SETS = "jsonb_array_elements(%s::jsonb) WITH ORDINALITY AS sets(given, number)"
_READERS = (
    (Boolean, "(sets.given ->> {})::boolean"),
    (Integer, "(sets.given ->> {})::bigint"),
    (String, "(sets.given ->> {})"),
    (LargeBinary, "decode(sets.given ->> {}, 'hex')"),
)


class Bulk(PGCompiler):
    """Compiles a query so that it reads each argument from the current set."""

    def __init__(self, query: Any) -> None:
        self.arguments: list[str] = []
        self.tables: set[Table] = set()
        self.locks_rows = False
        super().__init__(DIALECT, query)
        # OFFSET makes the query run once for each set. As a join, it might read a whole table.
        each = f"SELECT * FROM ({self.string}) AS one OFFSET 0"  # noqa: S608
        self.sql = f"SELECT sets.number, found.* FROM {_SETS}, LATERAL ({each}) AS found"  # noqa: S608
        """Each row begins with the number of the set that it answers, counted from 1."""

    def encode(self, values: Mapping[str, Any]) -> bytes | None:
        """Encode one set. Return None for text that would make PostgreSQL refuse all the sets."""
        try:
            encoded = to_json([values[name] for name in self.arguments], bytes_mode="hex")
        except PydanticSerializationError:
            return None
        return None if rb"\u0000" in encoded else encoded

    def visit_bindparam(self, bindparam: BindParameter[Any], *_: Any, **options: Any) -> str:
        if bindparam.value is not None:  # The planner must see a constant, such as a limit.
            return str(self.render_literal_bindparam(bindparam))  # type: ignore[no-untyped-call]
        for kind, reader in _READERS:
            if isinstance(bindparam.type, kind):
                self.arguments.append(bindparam.key)
                return reader.format(len(self.arguments) - 1)
        raise _UntypedArgument

    def visit_table(self, table: Table, *arguments: Any, **options: Any) -> Any:
        self.tables.add(table)
        return super().visit_table(table, *arguments, **options)  # type: ignore[no-untyped-call]

    def for_update_clause(self, select: Any, **options: Any) -> Any:
        self.locks_rows = True
        return super().for_update_clause(select, **options)  # type: ignore[no-untyped-call]


class _UntypedArgument(Exception):
    pass


@lru_cache(256)
def bulk_form(statement: Statement) -> Bulk | None:
    """Return None unless *statement* is an `Insert`, or a query whose arguments have types."""
    try:
        if isinstance(statement, Insert):
            return _bulk_insert(statement)
        return Bulk(statement.clause) if statement.is_query else None
    except _UntypedArgument:
        return None


def parameters(sets: Iterable[bytes]) -> list[str]:
    return [(b"[%b]" % b",".join(sets)).decode()]


def _bulk_insert(insert: Insert) -> Bulk:
    bulk = Bulk(select(*(bindparam(each.name, None, each.type) for each in insert.columns)))
    columns = ", ".join(map(bulk.preparer.format_column, insert.columns))
    table = bulk.preparer.format_table(insert.table)
    bulk.sql = f"INSERT INTO {table} ({columns}) {bulk.string} FROM {_SETS}"
    bulk.tables = {insert.table}
    return bulk
