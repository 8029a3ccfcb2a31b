"""Core statements, compiled once and run on the driver's own cursor."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeVar, cast

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ClauseElement,
    ColumnElement,
    Dialect,
    Select,
    Table,
    bindparam,
    func,
    literal_column,
    select,
    true,
)
from sqlalchemy.sql.compiler import SQLCompiler

from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.workflows.budget import Budget
from oncegate.ports.keyring import Keyring

T = TypeVar("T")
Row = Sequence[Any]


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def execute(self, sql: Any, parameters: Any, /) -> object: ...
    def fetchall(self) -> Sequence[Any]: ...


@dataclass(frozen=True, slots=True)
class Compiled:
    sql: str
    constants: Mapping[str, Any]
    """The values that the statement itself gives to some of its parameters."""
    parameters: Mapping[str, BindParameter[Any]]
    order: Sequence[str]
    """The parameters' names, for a driver that takes their values by position."""


class Statement:
    def __init__(self, clause: ClauseElement, *, waits: bool = False) -> None:
        self.waits = waits
        """Whether it waits for a row that another transaction has locked."""
        self._clause = clause
        self._compiled: dict[str, Compiled] = {}

    def compiled(self, dialect: Dialect) -> Compiled:
        if (compiled := self._compiled.get(dialect.name)) is None:
            options = {"render_postcompile": True}
            sql = cast(SQLCompiler, self._clause.compile(dialect=dialect, compile_kwargs=options))
            constants = {k: v for k, v in (sql.params or {}).items() if v is not None}
            compiled = Compiled(str(sql), constants, sql.binds, sql.positiontup or ())
            self._compiled[dialect.name] = compiled
        return compiled


class Connection:
    """What the repositories of one transaction share."""

    now: datetime

    def __init__(self, cursor: Cursor, dialect: Dialect) -> None:
        self.cursor = cursor
        self.dialect = dialect
        self.locks_rows = dialect.name != "sqlite"  # there, the one writer holds them all
        self.tenants_locked: set[str] = set()
        self.tenants_busy: set[str] | None = None
        """Those whose lock was found taken, in a transaction that does not wait for one."""
        self.announced: set[str] = set()
        self.budget = Budget()

    def announce(self, *topics: str) -> None:
        """Tell the subscribers of these `ports.topics` once the transaction has committed."""
        self.announced.update(topics)

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        """Returns the number of rows changed."""
        compiled = statement.compiled(self.dialect)
        self.cursor.execute(compiled.sql, {**compiled.constants, **values})
        return self.cursor.rowcount

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        self.execute(statement, values)
        return self.cursor.fetchall()

    def run(self, statement: Statement, /, **values: Any) -> int:
        return self.execute(statement, values)

    def all(self, statement: Statement, /, **values: Any) -> Sequence[Row]:
        return self.fetch(statement, values)

    def tidy(self, statement: Statement, /, **values: Hashable) -> None:
        """`run`, at any moment before the commit, and only once for the bodies that share it."""
        self.execute(statement, values)

    def run_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> None:
        """`run` for each set of values, in one round trip where that matters."""
        for values in sets:
            self.execute(statement, values)

    def all_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> Sequence[Row]:
        """The same for `all`."""
        return [row for values in sets for row in self.fetch(statement, values)]

    def all_at(self, statement: Statement, places: Sequence[int]) -> Sequence[Row]:
        """The rows with these values of `seq`, which is their first column, in this order."""
        rows = {row[0]: row for row in self.all_each(statement, [{"seq": n} for n in places])}
        return [rows[place] for place in places if place in rows]

    def one(self, make: Callable[[Row], T], statement: Statement, /, **values: Any) -> T | None:
        rows = self.fetch(statement, values)
        return make(rows[0]) if rows else None

    def column(self, statement: Statement, /, **values: Any) -> list[Any]:
        return [row[0] for row in self.fetch(statement, values)]


class SharedConnection(Connection):
    """One on which several bodies run before one commit."""

    def __init__(self, cursor: Cursor, dialect: Dialect) -> None:
        super().__init__(cursor, dialect)
        self._untidy: dict[tuple[Statement, tuple[tuple[str, Hashable], ...]], None] = {}

    def tidy(self, statement: Statement, /, **values: Hashable) -> None:
        self._untidy[statement, tuple(values.items())] = None

    def tidy_up(self, db: Connection) -> None:
        """Run on *db* what the bodies have left for the end."""
        untidy, self._untidy = self._untidy, {}
        for statement, values in untidy:
            db.execute(statement, dict(values))


class Repository:
    def __init__(self, db: Connection) -> None:
        self.db = db


class SealingRepository(Repository):
    """One that stores secrets."""

    def __init__(self, db: Connection, keyring: Keyring) -> None:
        super().__init__(db)
        self._keyring = keyring


class Listing:
    """A list, read a page at a time."""

    def __init__(self, rows: Select[Any], table: Table, *where: ColumnElement[bool]) -> None:
        self._rows = Statement(rows.where(*where).limit(number("size")).offset(number("offset")))
        counted = select(true()).select_from(table).where(*where).limit(number("most")).subquery()
        self._count = Statement(select(func.count()).select_from(counted))

    def page(
        self, db: Connection, make: Callable[[Row], T], paging: Paging, **values: Any
    ) -> Page[T]:
        rows = db.all(self._rows, size=paging.size, offset=paging.offset, **values)
        total = paging.offset + len(rows)
        if len(rows) == paging.size or (paging.offset and not rows):
            most = 2**62 if paging.count_limit is None else max(paging.count_limit, total + 1)
            [total] = db.column(self._count, most=most, **values)
        return Page([make(row) for row in rows], total, paging)


def arg(name: str) -> BindParameter[Any]:
    """A value that is given when the statement runs."""
    return bindparam(name, None)


def number(name: str) -> BindParameter[Any]:
    return bindparam(name, None, BigInteger)


def constant(word: str) -> ColumnElement[Any]:
    """A word of our own, written into the SQL, so that the planner can match a partial index."""
    return literal_column(f"'{word}'")


def unindexed(text: ColumnElement[str]) -> ColumnElement[str]:
    """Hides a column's index from SQLite, which has no statistics to show that it is the worse."""
    return text.concat("")


def locked(rows: Select[Any], table: Table, *, skip: bool = False) -> Statement:
    # FOR NO KEY UPDATE, which lets others insert rows that refer to these.
    locking = rows.with_for_update(of=table, key_share=True, skip_locked=skip)
    return Statement(locking, waits=not skip)


def inserting(table: Table, leaving_out: str = "") -> Statement:
    names = (column.name for column in table.c if column is not table.autoincrement_column)
    given = (name for name in names if name not in leaving_out.split())
    return Statement(table.insert().inline().values(_args(given)))


def updating(table: Table, keys: str, columns: str) -> Statement:
    where = (table.c[key] == arg(key) for key in keys.split())
    return Statement(table.update().where(*where).values(_args(columns.split())))


def purging(table: Table, key: str, time: str) -> Statement:
    batch = select(table.c[key]).where(table.c[time] < arg("before")).limit(number("limit"))
    return Statement(table.delete().where(table.c[key].in_(batch)))


def millis(time: datetime | None) -> int | None:
    return None if time is None else to_millis(time)


def instant(millis: int | None) -> datetime | None:
    return None if millis is None else from_millis(millis)


def _args(names: Iterable[str]) -> dict[str, BindParameter[Any]]:
    return {name: arg(name) for name in names}
