"""Connections to a SQLite file, opened when they are needed and kept."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from sqlalchemy.dialects import sqlite

from oncegate.adapters.sql.batching import PendingCall
from oncegate.adapters.sql.sqlite.changes import ChangeLog
from oncegate.adapters.sql.sqlite.lock import WriteLock
from oncegate.adapters.sql.sqlite.reserve import Reserve
from oncegate.adapters.sql.statements import Connection, Cursor, Statement
from oncegate.adapters.sql.transaction import SqlTx
from oncegate.domain.errors import Unavailable
from oncegate.ports.store import DiskFull

FAILURES = (sqlite3.Error, OSError)

_DIALECT = sqlite.dialect(paramstyle="qmark")

_NULL = math.nan
"""SQLite takes a NaN as NULL. For `None`, the module would first search for an adapter in vain."""


def connect(path: Path, *pragmas: str) -> sqlite3.Connection:
    """Open an existing database in autocommit mode. The caller begins its own transactions.

    The first connection to a database makes its `-shm` file. On a full disk the space comes from
    the reserve, or else a command could not even open the gate to revoke something.
    """
    while True:
        try:
            return _connect(path, pragmas)
        except sqlite3.Error as error:
            if not (_is_out_of_space(error) and Reserve(path).release_piece()):
                raise


def _connect(path: Path, pragmas: tuple[str, ...]) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False
    )
    try:
        for pragma in ("synchronous = FULL", "fullfsync = ON", *pragmas):
            connection.execute(f"PRAGMA {pragma}").close()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def unavailable(error: BaseException) -> Unavailable:
    kind = DiskFull if _is_out_of_space(error) else Unavailable
    return kind(f"The database failed: {error}.")  # SQLite's messages hold no values


def _is_out_of_space(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")


@dataclass(eq=False, slots=True)
class DbConnection:
    raw: sqlite3.Connection
    tx: SqlTx

    def run(self, call: PendingCall) -> None:
        try:
            call.result = call.body(self.tx, *call.args, **call.kwargs)
        except Exception as error:
            call.error = unavailable(error) if isinstance(error, FAILURES) else error

    def close(self) -> None:
        self.raw.close()


@dataclass(eq=False)
class WriteConnection(DbConnection):
    lock: WriteLock
    change_log: ChangeLog

    def close(self) -> None:
        super().close()
        self.lock.close()
        self.change_log.close()


C = TypeVar("C", bound=DbConnection)


class ConnectionPool(Generic[C]):
    """Idle connections. `list.pop` and `append` are atomic, so reusing one needs no lock."""

    def __init__(self, open_connection: Callable[[], C]) -> None:
        self._open = open_connection
        self._idle: list[C] = []
        self._all: set[C] = set()
        self._opening = threading.Lock()
        self._paused = False

    def take(self) -> C:
        # Reuse nothing during a pause, or a busy thread would keep `pause` waiting for ever.
        if not self._paused:
            with suppress(IndexError):
                return self._idle.pop()
        with self._opening:
            connection = self._open()
            self._all.add(connection)
        return connection

    def give(self, connection: C) -> None:
        self._idle.append(connection)

    def discard(self, connection: C) -> None:
        connection.close()
        self._all.discard(connection)

    def pause(self) -> None:
        """Close every connection as it comes back, and open none until `resume`."""
        self._opening.acquire()
        self._paused = True
        while self._all:
            try:
                self.discard(self._idle.pop())
            except IndexError:
                time.sleep(0.001)

    def resume(self) -> None:
        self._paused = False
        self._opening.release()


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
