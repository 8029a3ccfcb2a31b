"""The database as a whole, across its tenants: its version, its soundness and its file."""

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
"""Told how many rows have been copied, and how many there are."""


class Database(Protocol):
    """Unlike a `Store`, it also works on a database that is empty, outdated or damaged."""

    @property
    def store(self) -> Store: ...
    @property
    def keyring(self) -> Keyring: ...
    @property
    def file(self) -> "DatabaseFile | None":
        """None if a server holds the database."""

    @property
    def latest_version(self) -> str:
        """The version that this program needs."""

    def version(self) -> str | None:
        """None if it has no tables. A version newer than this program's is `Misconfigured`."""

    def require_latest_version(self) -> None: ...
    def create(self) -> None:
        """Make an empty database if there is none, unless that is an administrator's task."""

    def upgrade(self) -> None: ...
    def downgrade(self, to: str | None) -> None:
        """Go back *to* a version, or else to the one before, unless that would drop data."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Keep the maintenance of every other process out for the length of the block."""

    def damage(self) -> Sequence[str]:
        """What the database finds wrong with its own files, as sentences."""

    def broken_references(self) -> Sequence[str]: ...
    def undecryptable(self) -> Sequence[str]:
        """A sentence for each encrypted value that is in use and damaged."""

    def evidence_digests(self) -> Sequence[str]: ...
    def unfinished_executions(self) -> Sequence[str]: ...
    def carry_over(self, replaced: Path, now: datetime, /, *, intact: bool) -> CarriedOver:
        """Take in what the file *replaced* knows. Both must be at this program's version."""

    def end_sessions(self) -> None: ...
    def copy_to(self, url: str, schema: str | None, progress: Progress, /) -> Mapping[str, int]:
        """Fill an empty PostgreSQL database, wholly or not at all. Returns each table's rows."""


class DatabaseFile(Protocol):
    """A database that is one file."""

    @property
    def path(self) -> Path: ...
    def size(self) -> int:
        """In bytes, with its write-ahead log."""

    def require_unused(self) -> None:
        """Close this program's connections, and refuse if another program has it open."""

    def copy(self, target: Path, /) -> AbstractContextManager[Database]:
        """Write one moment of it to a new file, without holding up a writer, and open that."""

    def compact(self) -> None: ...
    def replacement(
        self, source: Path, peppers: Sequence[Secret], /
    ) -> AbstractContextManager["Replacement"]:
        """Copy the file *source* to a scratch folder beside this one, for the block's length."""


class Replacement(Protocol):
    @property
    def database(self) -> Database: ...
    @property
    def folder(self) -> Path:
        """A scratch folder that lasts as long as this replacement."""

    def install(self, now: datetime, /) -> Path | None:
        """Put it in the database's place. Returns where the old one is kept, if there was one."""
