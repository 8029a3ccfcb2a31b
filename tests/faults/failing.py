"""Real SQLite connections, of which the nth statement fails."""

import sqlite3
from contextlib import contextmanager
from enum import Enum


class Fault(Enum):
    REFUSED = "the statement fails, and its transaction stays open"
    ROLLED_BACK = "the statement fails and takes its transaction with it, as on a full disk"
    LANDED = "the commit lands, and then reports a failure"

    def can_strike(self, connection, sql):
        if self is Fault.LANDED:
            return sql == "COMMIT"
        return self is Fault.REFUSED or connection.in_transaction


class Saboteur:
    """Put `connect` in the place of `sqlite3.connect`."""

    def __init__(self):
        self.struck, self.on_commit = False, lambda: None
        self._connect, self._fault, self._left = sqlite3.connect, None, 0
        saboteur = self

        class Cursor(sqlite3.Cursor):
            def execute(self, sql, parameters=()):
                run = super().execute
                return saboteur._execute(self.connection, sql, lambda: run(sql, parameters))

        class Connection(sqlite3.Connection):
            def cursor(self):
                return super().cursor(Cursor)

            def execute(self, sql, parameters=()):
                # No power is cut here, so thousands of commits need not wait for the disk.
                sql = sql.replace("synchronous = FULL", "synchronous = OFF")
                return self.cursor().execute(sql, parameters)

        self._factory = Connection

    def connect(self, *args, **options):
        return self._connect(*args, **options, factory=self._factory)

    @contextmanager
    def failing(self, fault, n):
        self.struck, self._fault, self._left = False, fault, n
        try:
            yield
        finally:
            self._fault = None

    def _execute(self, connection, sql, run):
        if self._fault and not sql.startswith("PRAGMA") and self._fault.can_strike(connection, sql):
            self._left -= 1
            if self._left == 0:
                self.struck = True
                if self._fault is Fault.LANDED:
                    run()
                elif self._fault is Fault.ROLLED_BACK:
                    connection.rollback()
                raise sqlite3.OperationalError("disk I/O error")
        cursor = run()
        if sql == "COMMIT":
            self.on_commit()
        return cursor


class Rows:
    """All that a database holds, seen from outside the store."""

    def __init__(self, path):
        self._database = sqlite3.Connection(path, check_same_thread=False)
        self._database.execute("PRAGMA synchronous = OFF")
        self._saved = sqlite3.Connection(":memory:")
        names = self._database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = [name for (name,) in names]

    def __call__(self):
        read = self._database.execute
        return {table: set(read(f'SELECT * FROM "{table}"')) for table in self._tables}

    def save(self):
        self._database.backup(self._saved)

    def restore(self):
        self._saved.backup(self._database)

    def close(self):
        self._database.close()
        self._saved.close()
