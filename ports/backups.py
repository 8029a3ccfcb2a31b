"""Where backups are kept. A failure of the disk is an `OSError`, which the use case explains."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Protocol

from oncegate.domain.secret import Secret


class BackupDraft(Protocol):
    @property
    def database(self) -> Path:
        """Where the copy of the database is to be written."""

    def add_evidence(self, sha256: str, content: BinaryIO, /) -> None:
        """Copy a file into the backup.

        Raises `Damaged`, keeping nothing, if it does not match *sha256*.
        """

    def add_peppers(self, peppers: Sequence[Secret], /) -> None: ...
    def finish(self, time: datetime, version: str, /) -> None:
        """Move the backup to its final path, and return once it is durably on disk."""


class StoredBackup(Protocol):
    @property
    def time(self) -> datetime: ...
    @property
    def database(self) -> Path: ...
    def peppers(self) -> Sequence[Secret]:
        """Return the backup's peppers, or nothing if it was made without them."""

    def evidence(self) -> Iterator[BinaryIO]:
        """Yield each evidence file, which stays open until the next is asked for."""


class Backups(Protocol):
    def draft(self, path: Path, /) -> AbstractContextManager[BackupDraft]:
        """Start a backup, which is deleted unless it is finished.

        Raises `Conflict` if *path* exists.
        """

    def open(self, path: Path, /) -> StoredBackup:
        """Open a backup and verify its files. Raises `Invalid` if one is missing or has changed."""
