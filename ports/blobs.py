"""Content-addressed files, named by their SHA-256. Any disk failure raises `Unavailable`.

A file and the row that refers to it cannot change in one transaction. So a digest is marked as *in
doubt* before either changes. Whoever finds the mark, even after a crash, reconciles the file with
the rows.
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
        """Store the file under its digest, and return once it is durably on disk."""

    def discard(self) -> None:
        """Close the file, and delete it unless `keep` was called. This never fails."""


class Blobs(Protocol):
    def draft(self) -> Draft: ...
    def open(self, sha256: str, /) -> BinaryIO: ...
    def remove(self, sha256: str, /) -> None: ...
    def free_space(self) -> int:
        """How many more bytes this program may write to the disk that holds the files."""

    def lock(self, sha256: str, /) -> AbstractContextManager[None]:
        """Lock a digest against every other thread, process and machine.

        The digest is marked as in doubt until the block ends without an error.
        """

    def doubt(self, sha256: str, /) -> None: ...
    def in_doubt(self) -> Collection[str]: ...
    def drop_abandoned(self) -> None:
        """Delete the drafts that a crash left behind."""
