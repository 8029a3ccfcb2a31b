"""The lock that lets one process write at a time.

SQLite's own lock is not fair, and before 3.51.3 its WAL can lose a commit when two connections
write or checkpoint at the same instant (https://sqlite.org/wal.html, the WAL-reset bug).
"""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from oncegate.adapters.sql.sqlite.companions import open_companion
from oncegate.domain.errors import Unavailable

TIMEOUT = 10.0


class WriteLock:
    """A fair lock. A waiter holds the turnstile, so the last holder cannot take it back first."""

    def __init__(self, database: Path) -> None:
        self._turnstile, self._lock = (
            open_companion(database, name) for name in ("turnstile", "lock")
        )

    def __enter__(self) -> None:
        deadline = time.monotonic() + TIMEOUT
        _take(self._turnstile, deadline)
        try:
            _take(self._lock, deadline)
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self._turnstile)
        os.close(self._lock)


def _take(descriptor: int, deadline: float) -> None:
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if time.monotonic() > deadline:
            raise Unavailable(f"Another process has held the database for over {TIMEOUT:.0f} s.")
        time.sleep(0.001)
