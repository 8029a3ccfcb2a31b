"""Core statements, compiled once and run on the driver's own cursor."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar, cast

from sqlalchemy import (
    CTE,
    BigInteger,
    BindParameter,
    ClauseElement,
    Column,
    ColumnElement,
    Dialect,
    Select,
    SelectBase,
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
from oncegate.domain.values import Frozen
from oncegate.domain.workflows.budget import Budget
from oncegate.ports.keyring import Keyring

T = TypeVar("T")
Row = Sequence[Any]


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def execute(self, sql: Any, parameters: Any, /) -> object: ...
    def fetchall(self) -> Sequence[Any]: ...


class Compiled(Frozen):
    sql: str
    constants: Mapping[str, Any]
    """The values that the statement itself gives to some of its parameters."""
    order: Sequence[str]
    """The parameters' names, for a driver that takes their values by position."""


class Statement:
    def __init__(
        self, clause: ClauseElement, *, waits: bool = False, seldom_finds: bool = False
    ) -> None:
        self.seldom_finds = seldom_finds
        """Whether it nearly always returns no row. A batch on PostgreSQL uses that to guess."""
        self.waits = waits
        """Whether the statement waits for a row that another transaction has locked."""
        self.clause, self.is_query = clause, isinstance(clause, SelectBase)
        self._compiled: dict[str, Compiled] = {}

    def compiled(self, dialect: Dialect) -> Compiled:
        if (compiled := self._compiled.get(dialect.name)) is None:
            options = {"render_postcompile": True}
            sql = cast(SQLCompiler, self.clause.compile(dialect=dialect, compile_kwargs=options))
            constants = {k: v for k, v in (sql.params or {}).items() if v is not None}
            compiled = Compiled(str(sql), constants, sql.positiontup or ())
            self._compiled[dialect.name] = compiled
        return compiled


class Insert(Statement):
    """Inserts one row, with an argument for each column."""

    def __init__(self, table: Table, columns: Sequence[Column[Any]]) -> None:
        super().__init__(table.insert().inline().values(_args(each.name for each in columns)))
        self.table, self.columns = table, columns


class Connection:
    """What the repositories of one transaction share."""

    now: datetime

    def __init__(self, cursor: Cursor, dialect: Dialect) -> None:
        self.cursor = cursor
        self.dialect = dialect
        self.locks_rows = dialect.name != "sqlite"  # SQLite's one writer needs no row locks.
        self.tenants_locked: set[str] = set()
        self.tenants_busy: set[str] | None = None
        """In a transaction that waits for no tenant's lock: the tenants whose lock was taken."""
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

    def run_before_commit(self, statement: Statement, /, **values: Hashable) -> None:
        """Run a clean-up statement. Bodies that share a commit may share one run of it."""
        self.execute(statement, values)

    def run_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> None:
        """Run *statement* for each set of values. PostgreSQL does so in one round trip."""
        for values in sets:
            self.execute(statement, values)

    def all_each(self, statement: Statement, sets: Sequence[Mapping[str, Any]]) -> Sequence[Row]:
        """Return the rows for all the sets of values. PostgreSQL needs one round trip."""
        return [row for values in sets for row in self.fetch(statement, values)]

    def all_at(self, statement: Statement, places: Sequence[int]) -> Sequence[Row]:
        """Return the rows whose first column, `seq`, is in *places*, in the order of *places*."""
        rows = {row[0]: row for row in self.all_each(statement, [{"seq": n} for n in places])}
        return [rows[place] for place in places if place in rows]

    def one(self, make: Callable[[Row], T], statement: Statement, /, **values: Any) -> T | None:
        rows = self.fetch(statement, values)
        return make(rows[0]) if rows else None

    def column(self, statement: Statement, /, **values: Any) -> list[Any]:
        return [row[0] for row in self.fetch(statement, values)]


class Repository:
    def __init__(self, db: Connection) -> None:
        self.db = db


class SealingRepository(Repository):
    """A repository that encrypts secrets."""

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
    """Write a trusted word into the SQL itself, so that the planner can match a partial index."""
    return literal_column(f"'{word}'")


def unindexed(text: ColumnElement[str]) -> ColumnElement[str]:
    """Keep the planner from using this column's index where another index is the better one."""
    return text.concat("")


def pinned(rows: Select[Any], column: ColumnElement[Any], value: Any) -> Select[Any]:
    """Select `column = value`, in a form that only an index on *column* can serve.

    While a table is small or has no statistics, PostgreSQL rates all its indexes alike, and a
    prepared statement keeps the one that it chose. Here the equality is a range with an order.
    Sorting is switched off, so the planner must use the index that gives this order.
    """
    return rows.where(column.between(value, value)).order_by(column)


def distinct_values(column: ColumnElement[Any], *where: ColumnElement[bool]) -> CTE:
    """Select each `value` of an indexed column, and a final NULL, by a loose index scan.

    Each step is one seek past all the rows of a value, where DISTINCT would read them all.
    """
    least = select(column).where(*where).order_by(column).limit(1)
    values = select(least.scalar_subquery().label("value")).cte("found", recursive=True)
    following = least.where(column > values.c.value).correlate(values).scalar_subquery()
    return values.union_all(select(following).where(values.c.value.is_not(None)))


def locked(rows: Select[Any], table: Table, *, skip: bool = False) -> Statement:
    # FOR NO KEY UPDATE, which lets others insert rows that refer to these.
    locking = rows.with_for_update(of=table, key_share=True, skip_locked=skip)
    return Statement(locking, waits=not skip)


def inserting(table: Table, leaving_out: str = "") -> Statement:
    given = (each for each in table.c if each is not table.autoincrement_column)
    return Insert(table, [each for each in given if each.name not in leaving_out.split()])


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
