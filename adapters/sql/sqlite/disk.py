"""Disk upkeep by the writer: refilling the reserve, and keeping the write-ahead log small."""

import time
from contextlib import suppress
from pathlib import Path

from oncegate.adapters.sql.sqlite.connections import FAILURES, ConnectionPool, WriteConnection
from oncegate.adapters.sql.sqlite.reserve import FOR_REVOCATIONS, Reserve
from oncegate.domain.errors import Unavailable

CHECKPOINT_PAGES = 4000
"""Four times SQLite's default. Busy commits change the same pages, which are then copied once."""
WAL_LIMIT = 32 * 1024 * 1024
"""Twice the size at which SQLite checkpoints, so that an ordinary log is never cut."""
TIDY_EVERY = 2.0


class Disk:
    def __init__(self, database: Path, pool: ConnectionPool[WriteConnection]) -> None:
        self.reserve = Reserve(database)
        self._wal, self._pool = Path(f"{database}-wal"), pool
        self._tidy_at = 0.0

    def tidy(self) -> None:
        """Refill the reserve and truncate a large log, at most once in `TIDY_EVERY` seconds.

        SQLite starts its log afresh only at a moment when no reader uses it. Readers that overlap
        leave no such moment, and the log would grow without end.
        """
        if time.monotonic() < self._tidy_at:
            return
        self.reserve.refill()
        with suppress(OSError):
            if self._wal.stat().st_size > WAL_LIMIT:
                self._checkpoint("TRUNCATE")
        self._tidy_at = time.monotonic() + TIDY_EVERY

    def make_room(self, revoking: bool) -> bool:
        """Free a piece of the reserve after a full disk. Return False if none is left."""
        self._checkpoint("RESTART")  # This lets SQLite reuse the log's space.
        return self.reserve.release_piece(keep=0 if revoking else FOR_REVOCATIONS)

    def _checkpoint(self, mode: str) -> None:
        with suppress(Unavailable, *FAILURES):
            connection = self._pool.take()
            try:
                # Writes wait during a checkpoint, so give up soon if a backup is still reading.
                [(usual,)] = connection.raw.execute("PRAGMA busy_timeout")
                connection.raw.execute("PRAGMA busy_timeout = 50").close()
                try:
                    with connection.lock:
                        connection.raw.execute(f"PRAGMA wal_checkpoint({mode})").close()
                finally:
                    connection.raw.execute(f"PRAGMA busy_timeout = {usual}").close()
            finally:
                self._pool.give(connection)
