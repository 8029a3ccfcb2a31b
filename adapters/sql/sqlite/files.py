"""The `DatabaseFile` port: copying, compacting and replacing a whole SQLite file."""

import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from oncegate.adapters.disk import sync
from oncegate.adapters.sql.sqlite.connections import connect, unavailable
from oncegate.adapters.sql.sqlite.lock import WriteLock
from oncegate.domain.errors import Conflict
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen
from oncegate.ports.maintenance import Database
from oncegate.ports.store import Store


class SqliteFile:
    """*store* is this process's store on the file. *open_file* opens a copy, given its peppers."""

    def __init__(
        self, path: Path, store: Store, open_file: Callable[[Path, Sequence[Secret]], Database]
    ) -> None:
        self.path = path.resolve()
        self._store, self._open_file = store, open_file

    def size(self) -> int:
        files = self.path, Path(f"{self.path}-wal")
        return sum(file.stat().st_size for file in files if file.exists())

    def require_unused(self) -> None:
        self._store.close()
        _require_unused(self.path)

    @contextmanager
    def copy(self, target: Path) -> Iterator[Database]:
        target.touch(0o600, exist_ok=False)
        with _connected(self.path) as reading, _connected(target) as writing:
            reading.backup(writing)
            writing.execute("PRAGMA journal_mode = DELETE").close()
        copy = self._open_file(target, ())
        with closing(copy.store):
            yield copy

    def compact(self) -> None:
        with closing(WriteLock(self.path)) as lock, lock, _connected(self.path) as connection:
            connection.execute("VACUUM").close()
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").close()

    @contextmanager
    def replacement(self, source: Path, peppers: Sequence[Secret]) -> Iterator["SqliteReplacement"]:
        with tempfile.TemporaryDirectory(prefix=".oncegate-partial-", dir=self.path.parent) as temp:
            path = Path(shutil.copyfile(source, Path(temp, source.name)))
            path.chmod(0o600)
            database = self._open_file(path, peppers)
            with closing(database.store):
                yield SqliteReplacement(database, path, self.path)


class SqliteReplacement(Frozen):
    database: Database
    path: Path
    destination: Path

    @property
    def folder(self) -> Path:
        return self.path.parent

    def install(self, now: datetime) -> Path | None:
        self.database.store.close()
        # Closing also moves the log into the file, but would not say if that failed.
        with _connected(self.path) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").close()
        sync(self.path)
        old = self.destination
        aside = Path(f"{old}.replaced-{now:%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}")
        with closing(WriteLock(old)) as lock, lock:
            _require_unused(old)
            if existed := old.exists():
                os.link(old, aside)
            # Left in place, the old file's log would be replayed into the new one.
            for suffix in ("-wal", "-shm", "-journal"):
                with suppress(FileNotFoundError):
                    Path(f"{old}{suffix}").rename(f"{aside}{suffix}")
            self.path.replace(old)
        sync(old.parent)
        return aside if existed else None


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(path)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise unavailable(error) from None


def _require_unused(path: Path) -> None:
    """Raise `Conflict` if the file is open. In WAL mode even an idle connection holds a lock."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA locking_mode = EXCLUSIVE").close()
            probe.execute("BEGIN EXCLUSIVE").close()
    except sqlite3.Error as error:  # Other errors pass: a restore is for missing or damaged files.
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise Conflict(
                "The database is open in another program; stop its servers and workers first."
            ) from None
