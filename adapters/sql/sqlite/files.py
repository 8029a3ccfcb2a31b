"""Whole SQLite files: copying one that is in use, and putting one in the place of another."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from oncegate.adapters.sql.sqlite.connections import connect, unavailable
from oncegate.adapters.sql.sqlite.lock import WriteLock
from oncegate.domain.errors import Conflict


def copy(source: Path, target: Path) -> None:
    """One moment of *source*, as one new file. It is a single read, which holds up no writer."""
    target.touch(0o600, exist_ok=False)
    try:
        with closing(connect(source)) as reading, closing(connect(target)) as writing:
            reading.backup(writing)
            writing.execute("PRAGMA journal_mode = DELETE").close()
    except sqlite3.Error as error:
        raise unavailable(error) from None


def require_unused(path: Path) -> None:
    """In WAL mode even an idle connection holds a shared lock, which bars an exclusive one."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA locking_mode = EXCLUSIVE").close()
            probe.execute("BEGIN EXCLUSIVE").close()
    except sqlite3.Error as error:  # a missing or damaged file is just what a restore is for
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise Conflict(
                "The database is open in another program; stop its servers and workers first."
            ) from None


def replace(path: Path, new: Path, aside: Path) -> bool:
    """Put *new* at *path*, keeping what is there as *aside*. Says whether there was anything."""
    try:  # closing does this too, but would not say if it failed
        with closing(connect(new)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").close()
    except sqlite3.Error as error:
        raise unavailable(error) from None
    with closing(WriteLock(path)) as lock, lock:
        require_unused(path)
        if present := path.exists():
            os.link(path, aside)
        # Left in place, the old file's log would be replayed into the new one.
        for suffix in ("-wal", "-shm", "-journal"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
        new.replace(path)
    return present
