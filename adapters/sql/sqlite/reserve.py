"""Disk space that is set aside, so that access and work can still be ended on a full disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from oncegate.adapters.sql.sqlite.companions import open_companion

SIZE = 2 * 1024 * 1024
FOR_REVOCATIONS = SIZE // 2
"""The part that only a revocation may use, however much is cancelled first."""
PIECE = 64 * 1024
"""The reserve is freed in small pieces, since whatever filled the disk may take any surplus."""


class Reserve:
    """A file of filler bytes. Any process may shorten it or fill it up again."""

    def __init__(self, database: Path) -> None:
        self._database = database

    def disk_is_full(self) -> bool:
        with suppress(OSError):  # A missing folder is reported by the next write.
            return shutil.disk_usage(self._database.parent).free < SIZE
        return False

    def refill(self) -> None:
        with suppress(OSError), os.fdopen(open_companion(self._database, "reserve"), "r+b") as file:
            missing = SIZE - file.seek(0, os.SEEK_END)
            if missing > 0 and not self.disk_is_full():
                file.write(os.urandom(missing))  # zeros take no room where files are compressed

    def release_piece(self, keep: int = 0) -> bool:
        """Returns whether there was anything left to release, beyond the *keep* bytes."""
        with suppress(OSError), os.fdopen(open_companion(self._database, "reserve"), "r+b") as file:
            size = file.seek(0, os.SEEK_END)
            if size > keep:
                file.truncate(max(keep, size - PIECE))
                return True
        return False
