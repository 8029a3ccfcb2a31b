"""Rewriting a statement so that one round trip runs it for many sets of values.

The sets travel as one JSON array of arrays, which costs far less to encode than parameters do.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import Boolean, Dialect, Integer, LargeBinary, String

from oncegate.adapters.sql.statements import Statement

_SETS = "jsonb_array_elements(%(sets)s::jsonb) WITH ORDINALITY AS sets(given, number)"
_PARAMETER = re.compile(r"%\((\w+)\)s")
_INSERT = re.compile(r"(INSERT INTO (\w+) \([^()]*\)) VALUES \((.*)\)")
_UPDATE = re.compile(r"(UPDATE \w+ SET (?:(?!FROM).)*) (WHERE .*)")
# With these a statement is too involved to rewrite.
_NOT_PLAIN = re.compile(r"\b(OFFSET|ON CONFLICT|RETURNING)\b")
_READERS = (
    (Boolean, "(sets.given ->> {})::boolean"),
    (Integer, "(sets.given ->> {})::bigint"),
    (String, "(sets.given ->> {})"),
    (LargeBinary, "decode(sets.given ->> {}, 'hex')"),
)


@dataclass(frozen=True, eq=False)
class SetStatement:
    sql: str
    """Each row of a query begins with the number of the set that it answers, counted from 1."""
    names: tuple[str, ...]
    constants: Mapping[str, Any]
    inserts_into: str | None = None
    locks: bool = False

    def encode(self, values: Mapping[str, Any]) -> bytes | None:
        """One set. None if it holds text that PostgreSQL would refuse, along with all others."""
        if self.constants:
            values = {**self.constants, **values}
        try:
            encoded = to_json([*map(values.__getitem__, self.names)], bytes_mode="hex")
        except PydanticSerializationError:
            return None
        return None if rb"\u0000" in encoded else encoded


def parameters(encoded: Iterable[bytes]) -> dict[str, str]:
    return {"sets": (b"[%b]" % b",".join(encoded)).decode()}


@lru_cache(256)
def for_sets(statement: Statement, dialect: Dialect) -> SetStatement | None:
    """Only a plain query, insert or update has such a form."""
    compiled = statement.compiled(dialect)
    sql, constants, known = compiled.sql, compiled.constants, compiled.parameters
    # The planner must see a limit to choose the index that suits it.
    for name, value in constants.items():
        sql = sql.replace(f"%({name})s", str(value)) if type(value) is int else sql
    names, readers = tuple(dict.fromkeys(_PARAMETER.findall(sql))), {}
    for place, name in enumerate(names):
        kind = known[name].type if name in known else None
        if reader := next((text for each, text in _READERS if isinstance(kind, each)), None):
            readers[name] = reader.format(place)
    if len(readers) < len(names) or _NOT_PLAIN.search(sql):
        return None
    sql = _PARAMETER.sub(lambda found: readers[found[1]], sql)
    if sql.startswith(("SELECT", "WITH RECURSIVE")):
        # OFFSET makes it run once for each set, in its own order. A join might read a whole table.
        sql = f"SELECT sets.number, found.* FROM {_SETS}, LATERAL ({sql} OFFSET 0) AS found"  # noqa: S608
        return SetStatement(sql, names, constants, locks=statement.waits or "FOR " in sql)
    if insert := _INSERT.fullmatch(sql):
        start, table, values = insert.groups()
        sql = f"{start} SELECT {values} FROM {_SETS}"  # noqa: S608
        return SetStatement(sql, names, constants, table)
    if update := _UPDATE.fullmatch(sql):
        return SetStatement(f"{update[1]} FROM {_SETS} {update[2]}", names, constants, locks=True)
    return None
