"""The `Blobs` port on a folder, which several machines may share.

<sha256>                  a file
.pending/<random>.draft   one that is being written, and is locked by its writer
.pending/<sha256>.doubt   marks a digest as in doubt, and is its lock
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from oncegate.adapters.disk import sync, sync_descriptor
from oncegate.domain.errors import EvidenceFolderFailed
from oncegate.domain.runs.evidence import EvidenceMissing

ABANDONED_AFTER = 3600
"""Seconds without a write after which a draft is deleted. A silent upload times out sooner."""


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._pending = folder, folder / ".pending"

    def draft(self) -> "FileDraft":
        with _disk():
            self._prepare()
            return FileDraft(self._pending, self._folder)

    def open(self, sha256: str) -> BinaryIO:
        with _disk():
            try:
                return (self._folder / sha256).open("rb")
            except FileNotFoundError as error:
                raise EvidenceMissing(f"The file {self._folder / sha256} is missing.") from error

    def remove(self, sha256: str) -> None:
        with _disk():
            (self._folder / sha256).unlink(missing_ok=True)

    def free_space(self) -> int:
        with _disk():
            # The folder is made by the first upload, and until then its parent's disk counts.
            nearest = next(path for path in (self._folder, *self._folder.parents) if path.exists())
            return shutil.disk_usage(nearest).free

    @contextmanager
    def lock(self, sha256: str) -> Iterator[None]:
        import fcntl

        mark = self._mark(sha256)
        with _disk():
            self._prepare()
            while True:
                with mark.open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    try:
                        # The previous holder may have deleted the lock file during the wait.
                        if _is_at(mark, lock.fileno()):
                            yield
                            mark.unlink()
                            return
                    finally:  # Closing is not enough, because a fork may share the descriptor.
                        fcntl.flock(lock, fcntl.LOCK_UN)

    def doubt(self, sha256: str) -> None:
        with _disk():
            self._prepare()
            self._mark(sha256).touch()

    def in_doubt(self) -> list[str]:
        with _disk():
            return [mark.stem for mark in self._pending.glob("?" * 64 + ".doubt")]

    def drop_abandoned(self) -> None:
        with _disk():
            for draft in self._pending.glob("*.draft"):
                with suppress(FileNotFoundError):
                    if _is_abandoned(draft):
                        draft.unlink()

    def _mark(self, sha256: str) -> Path:
        return self._pending / f"{sha256}.doubt"

    def _prepare(self) -> None:
        if not self._pending.is_dir():
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            sync(self._folder.parent)
            self._pending.mkdir(0o700, exist_ok=True)


class FileDraft:
    def __init__(self, pending: Path, folder: Path) -> None:
        import fcntl

        descriptor, name = tempfile.mkstemp(".draft", dir=pending)
        self._file, self._path, self._folder = os.fdopen(descriptor, "wb"), Path(name), folder
        self._digest = hashlib.sha256()
        self.size = 0
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, data: bytes) -> None:
        with _disk():
            self._file.write(data)
        self._digest.update(data)
        self.size += len(data)

    def keep(self) -> None:
        with _disk():
            self._file.flush()
            sync_descriptor(self._file.fileno())
            # An existing file is replaced too, so that sending a file again mends a damaged one.
            self._path.replace(self._folder / self.sha256)
            sync(self._folder)

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        with suppress(OSError):  # closing flushes, and the disk may be full
            self._file.close()


@contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EvidenceFolderFailed(f"The evidence folder failed: {error.strerror}.") from None


def _is_abandoned(draft: Path) -> bool:
    """A killed process leaves its draft unlocked. An empty draft may be about to be locked."""
    import fcntl

    found = draft.stat()
    if found.st_size:
        with draft.open("rb") as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
    return time.time() - found.st_mtime > ABANDONED_AFTER


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
