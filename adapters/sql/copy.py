"""Copying a whole database into an empty PostgreSQL one."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import psycopg
from sqlalchemy import Connection, Table, func, select, true

from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.database import Database
from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.access import peppers
from oncegate.domain.errors import Conflict
from oncegate.ports.maintenance import Progress

BATCH_ROWS, BATCH_BYTES = 5000, 4 * 1024 * 1024


def copy(source: Database, target: Database, progress: Progress) -> Mapping[str, int]:
    """All or nothing. Returns the number of rows in each table."""
    with source.snapshot() as old, target.exclusive() as new:
        migrations.require_head(migrations.current(old))
        migrations.upgrade(new)
        _lock_empty(new)
        counts = {table.name: _count(old, table) for table in metadata.sorted_tables}
        done, total = 0, sum(counts.values())
        for table in metadata.sorted_tables:
            rows = _rows(old, table)
            for first in rows:
                done += _write_batch(new, table, chain([first], rows))
                progress(done, total)
            _continue_numbering(new, table)
        # Compare with a new snapshot, which also shows whether anything still writes to the source.
        with source.snapshot() as latest:
            for table in metadata.sorted_tables:
                if _summary(latest, table) != _summary(new, table):
                    raise Conflict(
                        f"The table {table.name!r} differs from its copy, so nothing was kept; "
                        "stop every server and worker that uses the source, and copy again."
                    )
        new.exec_driver_sql(f"ANALYZE {_names(metadata.sorted_tables)}")
    return counts


def _lock_empty(new: Connection) -> None:
    new.exec_driver_sql(f"LOCK {_names(metadata.sorted_tables)} IN EXCLUSIVE MODE")
    new.execute(peppers.delete())  # These are the only rows that `init` leaves.
    for table in metadata.sorted_tables:
        if new.scalar(select(true()).select_from(table).limit(1)):
            raise Conflict(f"The target already holds {table.name}; copy into an empty database.")


def _write_batch(new: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> int:
    # Foreign keys are checked as a statement ends, so rows that refer to each other share one.
    divisible = all(key.column.table is not table for key in table.foreign_keys)
    count = size = 0
    cursor: Any = new.connection.cursor()
    try:
        with cursor, cursor.copy(f"COPY {_names([table])} ({_names(table.c)}) FROM STDIN") as pipe:
            for row in rows:
                pipe.write_row(row)
                count += 1
                size += sum(len(value) for value in row if isinstance(value, str | bytes))
                if divisible and (count >= BATCH_ROWS or size >= BATCH_BYTES):
                    break
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise Conflict(
            f"PostgreSQL refused a row of {table.name!r} ({type(error).__name__}), so nothing was "
            "kept; run 'oncegate db check'."
        ) from None
    return count


def _continue_numbering(new: Connection, table: Table) -> None:
    if (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        new.execute(select(func.setval(sequence, func.max(serial))))


def _summary(connection: Connection, table: Table) -> tuple[int, int]:
    """The count of its rows, and a digest of their content that their order does not change."""
    count = digest = 0
    for row in _rows(connection, table):
        count += 1
        digest += int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest())
    return count, digest


def _count(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0


def _rows(connection: Connection, table: Table) -> Iterator[Sequence[Any]]:
    return iter(connection.execute(select(table).execution_options(yield_per=100)))


def _names(things: Iterable[Any]) -> str:
    return ", ".join(f'"{thing.name}"' for thing in things)
