"""Files, each named by its SHA-256. Any failure of the disk is `Unavailable`.

A file and the row that uses it cannot change in one transaction. So a digest is put *in doubt*
before either changes, and whoever finds it so, even after a crash, makes the two agree.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol


class Draft(Protocol):
    """A file that is being written. No one else can see it."""

    @property
    def size(self) -> int: ...
    @property
    def sha256(self) -> str: ...
    def write(self, data: bytes, /) -> None: ...
    def keep(self) -> None:
        """Put it under its digest, and return once that is on disk."""

    def discard(self) -> None:
        """Close it, and delete it unless it was kept. This never fails."""


class Blobs(Protocol):
    def draft(self) -> Draft: ...
    def open(self, sha256: str, /) -> BinaryIO: ...
    def remove(self, sha256: str, /) -> None: ...
    def free_space(self) -> int:
        """How many more bytes this program may write to the disk that holds the files."""

    def lock(self, sha256: str, /) -> AbstractContextManager[None]:
        """Keep every other thread, process and machine off a digest.

        It is in doubt from the start of the block until the block ends without an error.
        """

    def doubt(self, sha256: str, /) -> None: ...
    def in_doubt(self) -> Collection[str]: ...
    def drop_abandoned(self) -> None:
        """Delete the drafts that a crash left behind."""
