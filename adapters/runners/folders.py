"""The temporary folders that `$ONCEGATE_FILES` and `$ONCEGATE_INPUTS` name.

A folder belongs to the job's user, who may put anything in it. So the worker reaches it only
through a descriptor, follows no link, and on Linux has only that user's rights while it does.
"""

import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from oncegate.adapters.runners.accounts import Account

_SHARED_FOLDER = "/tmp"  # noqa: S108 (the worker's own TMPDIR may be closed to another user)
_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def new_path(owner: Account | None) -> str:
    """*owner* is None for the worker's own user."""
    return f"{_parent(owner)}/{_prefix()}{os.getpid()}-{secrets.token_hex(16)}"


def _parent(owner: Account | None) -> str:
    return _SHARED_FOLDER if owner else tempfile.gettempdir()


@cache
def _prefix() -> str:
    """It differs between the machines and containers that share a folder but not their pids."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition(":")[2]
    return f"oncegate-files-{zlib.crc32(os.fsencode(os.uname().nodename + namespace)):08x}-"


class Folder:
    def __init__(self, path: str, owner: Account | None) -> None:
        """Open a folder that exists."""
        self.path, self.owner = path, owner
        with rights_of(owner):
            self.descriptor = os.open(path, _AS_FOLDER)

    @classmethod
    def make(cls, owner: Account | None) -> "Folder":
        path = new_path(owner)
        with rights_of(owner):
            os.mkdir(path, 0o700)  # noqa: PTH102
        folder = cls(path, owner)
        folder._hand_over(folder.descriptor)
        return folder

    def is_in_place(self) -> bool:
        """Whether the path still leads to this folder. A job may have moved or removed it."""
        try:
            return os.path.samestat(os.lstat(self.path), os.fstat(self.descriptor))
        except OSError:
            return False

    def is_as_new(self) -> bool:
        with rights_of(self.owner), suppress(OSError):
            found = os.lstat(self.path)
            is_own = os.path.samestat(found, os.fstat(self.descriptor))
            return is_own and stat.S_IMODE(found.st_mode) == 0o700 and not self.names(1)
        return False

    def names(self, most: int) -> list[str]:
        with rights_of(self.owner), os.scandir(self.descriptor) as entries:
            return [entry.name for _, entry in zip(range(most), entries, strict=False)]

    def status(self, name: str) -> os.stat_result:
        with rights_of(self.owner):
            return os.lstat(name, dir_fd=self.descriptor)

    def open(self, name: str) -> int:
        """Open a file for reading. Even if a pipe has just taken its place, this does not wait."""
        with rights_of(self.owner):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            return os.open(name, flags, dir_fd=self.descriptor)

    @contextmanager
    def inside(self, *names: str) -> Iterator[int]:
        """Yield a descriptor of a folder below this one, which is made if it is missing."""
        if not names:
            yield self.descriptor
            return
        with self.inside(*names[:-1]) as parent, rights_of(self.owner):
            with suppress(FileExistsError):
                os.mkdir(names[-1], 0o700, dir_fd=parent)
            descriptor = os.open(names[-1], _AS_FOLDER, dir_fd=parent)
        try:
            self._hand_over(descriptor)
            yield descriptor
        finally:
            os.close(descriptor)

    def create(self, folders: tuple[str, ...], name: str) -> int:
        with self.inside(*folders) as parent, rights_of(self.owner):
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)
        self._hand_over(descriptor)
        return descriptor

    def rename(self) -> None:
        path = new_path(self.owner)
        with rights_of(self.owner):
            os.rename(self.path, path)  # noqa: PTH104
        self.path = path

    def remove(self) -> None:
        with rights_of(self.owner):
            with suppress(OSError):
                os.fchmod(self.descriptor, 0o700)
            with suppress(RecursionError):
                shutil.rmtree(self.path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(self.path)  # noqa: PTH108 (a job may have put a link in its place)
        os.close(self.descriptor)

    def _hand_over(self, descriptor: int) -> None:
        if self.owner and sys.platform != "linux":
            os.fchown(descriptor, self.owner.uid, self.owner.gid)


class Folders:
    """Reuses the folders that stayed empty: a new one costs fifty times as much as a new name.

    The new name keeps a process that outlived its attempt from writing into the next one's folder.
    """

    def __init__(self) -> None:
        self._free: defaultdict[Account | None, deque[Folder]] = defaultdict(deque)
        self._swept: set[Account | None] = set()

    def sweep(self, owner: Account | None) -> None:
        """Remove what killed workers left for this user. Only the first call looks."""
        if owner in self._swept:
            return
        self._swept.add(owner)
        uid, names = owner.uid if owner else os.geteuid(), []
        with suppress(OSError):
            names = os.listdir(_parent(owner))  # noqa: PTH208
        for name in names:
            found = re.fullmatch(rf"{_prefix()}(\d{{1,9}})-\w+", name)
            if found and _has_ended(int(found[1])):
                with suppress(OSError):
                    if os.lstat(path := f"{_parent(owner)}/{name}").st_uid == uid:
                        Folder(path, owner).remove()

    def take(self, owner: Account | None) -> Folder:
        with suppress(IndexError):
            folder = self._free[owner].pop()
            with suppress(OSError):  # A cleaner of temporary files may have removed it.
                folder.rename()
                if folder.is_as_new():
                    return folder
            folder.remove()
        return Folder.make(owner)

    def give_back(self, empty: Folder) -> None:
        self._free[empty.owner].append(empty)

    def close(self) -> None:
        for free in list(self._free.values()):
            with suppress(IndexError):
                while True:
                    free.pop().remove()


def _has_ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@contextmanager
def rights_of(account: Account | None) -> Iterator[None]:
    """Have Linux check this thread's access to files as *account*'s. Other threads keep theirs."""
    if account is None or sys.platform != "linux":
        yield
        return
    libc = _libc()
    gid, uid = libc.setfsgid(account.gid), libc.setfsuid(account.uid)
    try:
        yield
    finally:
        libc.setfsuid(uid)
        libc.setfsgid(gid)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)
