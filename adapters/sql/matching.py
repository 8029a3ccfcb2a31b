"""Comparing text in any letter case, alike on both databases and in every locale.

SQLite folds only ASCII letters, and PostgreSQL what its locale says. So each letter of the sought
text becomes a choice of its cases.
"""

from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import ColumnElement, Table, false

from oncegate.adapters.sql.statements import Connection
from oncegate.domain import filters

_ALSO = {"\N{GREEK SMALL LETTER SIGMA}": "ς", "ß": "ẞ"}
"""The cases that no change of case leads to."""


def _matches(
    db: Connection, column: ColumnElement[str], text: str, *, at_start: bool, at_end: bool
) -> ColumnElement[bool]:
    if not text.isprintable():  # No name holds it, and SQLite would end a pattern at a NUL.
        return false()
    if db.dialect.name != "sqlite":
        pattern = "".join(f"(?:{'|'.join(map(_literal, _cases(char)))})" for char in text)
        return column.regexp_match(f"{'^' * at_start}{pattern}{'$' * at_end}")
    if text.isascii():  # LIKE is several times as fast as GLOB.
        pattern = "".join(f"/{char}" if char in "/%_" else char for char in text)
        escape = None if pattern == text else "/"  # SQLite reads it anew for every row.
        return column.like(f"{'%' * (not at_start)}{pattern}{'%' * (not at_end)}", escape=escape)
    pattern = "".join(char if char in "^]" else f"[{''.join(_cases(char))}]" for char in text)
    return column.bool_op("GLOB")(f"{'*' * (not at_start)}{pattern}{'*' * (not at_end)}")


Match = Callable[[Connection, ColumnElement[str], str], ColumnElement[bool]]
holds: Match = partial(_matches, at_start=False, at_end=False)
starts_with: Match = partial(_matches, at_start=True, at_end=False)
ends_with: Match = partial(_matches, at_start=False, at_end=True)
equals: Match = partial(_matches, at_start=True, at_end=True)


def may_hold(value: str, text: str) -> bool:
    """True whenever `holds` would be."""
    return text.upper().casefold() in value.upper().casefold()


def name_and_status(
    db: Connection, table: Table, where: filters.Hooks | filters.Trusts
) -> Iterator[ColumnElement[bool]]:
    """For a table of things that are active until they are revoked."""
    if where.name is not None:
        yield holds(db, table.c.name, where.name)
    if where.status is not None:
        active = table.c.revoked_at.is_(None)
        yield active if where.status == "ACTIVE" else ~active


def _cases(char: str) -> list[str]:
    lower = char.upper().lower() if len(char.upper()) == 1 else char.lower()
    cases = {char, lower, char.upper(), char.title(), _ALSO.get(lower, char)}
    return sorted(each for each in cases if len(each) == 1)


def _literal(char: str) -> str:
    return f"\\{char}" if char.isascii() and not char.isalnum() else char
