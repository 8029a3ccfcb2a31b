"""Maintenance of the whole database, across tenants: migrations, checks, copies and restores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Protocol

from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.restores import CarriedOver
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Store

Progress = Callable[[int, int], None]
"""Called with the number of rows copied so far, and the total."""


class Database(Protocol):
    """The database to maintain. Unlike a `Store`, it may be empty, outdated or damaged."""

    @property
    def store(self) -> Store: ...
    @property
    def keyring(self) -> Keyring: ...
    @property
    def file(self) -> "DatabaseFile | None":
        """The SQLite file, or None on PostgreSQL."""

    @property
    def latest_version(self) -> str:
        """The schema version that this program needs."""

    def version(self) -> str | None:
        """Return the schema version, or None if there are no tables.

        Raises `Misconfigured` if it is newer than this program's.
        """

    def require_latest_version(self) -> None: ...
    def create(self) -> None:
        """Create an empty database if there is none. A PostgreSQL database must exist already."""

    def upgrade(self) -> None: ...
    def downgrade(self, to: str | None) -> None:
        """Migrate back *to* a version, or by one version if None.

        Refuses if that would drop data.
        """

    def exclusive(self) -> AbstractContextManager[object]:
        """Hold a lock that blocks maintenance by other processes until the block ends."""

    def damage(self) -> Sequence[str]:
        """Run the database's own integrity check, and return a sentence for each problem."""

    def broken_references(self) -> Sequence[str]: ...
    def undecryptable(self) -> Sequence[str]:
        """A sentence for each encrypted value that is in use and damaged."""

    def evidence_digests(self) -> Sequence[str]: ...
    def unfinished_executions(self) -> Sequence[str]: ...
    def carry_over(self, replaced: Path, now: datetime, /, *, intact: bool) -> CarriedOver:
        """Copy later changes from the database file *replaced*.

        Both must have the current schema.
        """

    def end_sessions(self) -> None: ...
    def copy_to(self, url: str, schema: str | None, progress: Progress, /) -> Mapping[str, int]:
        """Copy everything into an empty PostgreSQL database, atomically.

        Returns each table's row count.
        """


class DatabaseFile(Protocol):
    """The file of a SQLite database."""

    @property
    def path(self) -> Path: ...
    def size(self) -> int:
        """Return the size in bytes, including the write-ahead log."""

    def require_unused(self) -> None:
        """Close this program's connections, and refuse if another program has the file open."""

    def copy(self, target: Path, /) -> AbstractContextManager[Database]:
        """Write a consistent snapshot to *target* without blocking writers, and open the copy."""

    def compact(self) -> None: ...
    def replacement(
        self, source: Path, peppers: Sequence[Secret], /
    ) -> AbstractContextManager["Replacement"]:
        """Copy the file *source* to a scratch folder beside the database, until the block ends."""


class Replacement(Protocol):
    @property
    def database(self) -> Database: ...
    @property
    def folder(self) -> Path:
        """A scratch folder that lasts as long as this replacement."""

    def install(self, now: datetime, /) -> Path | None:
        """Replace the database with this copy.

        Returns the path where the old one is kept, if any.
        """
