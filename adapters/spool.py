"""A `Spool` in a folder that several processes may share.

Each process has one file `ID.running`, which names its holder and lists its attempts, and one file
`ID.N.outcome` for each outcome that it keeps. The process and its guardian hold a lock on the
first. The guardian exits only after it has killed the commands, so a free lock shows them dead.
A later release must be able to read these files, because an upgrade can come between.
"""

import errno
import fcntl
import hashlib
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from oncegate.adapters import disk
from oncegate.domain.messages import Message
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workers.contact import DIED
from oncegate.ports.spool import Deliver, Key
from oncegate.ports.work import Report

_HOLDER = re.compile(rb'^{"holder":"([^"]*)"')


class _Running(Frozen):
    holder: str
    attempts: tuple[Key, ...] = ()


class _Kept(Frozen):
    reports: tuple[Report, ...]
    code: str | None = None
    """With `arguments`, what translates the outcome's reason."""
    arguments: Mapping[str, str] = {}


def folder_for(preferred: Path, identity: str) -> Path:
    """*preferred*, if this user owns its parent and may write there, or else a temporary folder."""
    with suppress(OSError):
        if preferred.parent.stat().st_uid == os.geteuid() and os.access(preferred.parent, os.W_OK):
            return preferred
    digest = hashlib.sha256(f"{os.geteuid()} {preferred} {identity}".encode()).hexdigest()
    return Path(tempfile.gettempdir(), f"oncegate-spool-{digest[:16]}")


class FolderSpool:
    """It creates nothing until it has something to note."""

    def __init__(self, folder: Path, holder: str) -> None:
        self._folder, self._holder, self._id = (
            folder,
            holder,
            f"{os.getpid()}-{secrets.token_hex(8)}",
        )
        self._lock, self._descriptor = threading.Lock(), -1
        self._kept: dict[Key, Path] = {}
        self._numbers = count()

    def make_folder(self) -> Path:
        self._folder.mkdir(0o700, exist_ok=True)
        if not self._is_private():
            raise PermissionError(errno.EACCES, "Another user can write to the spool's folder")
        return self._folder

    def note_running(self, attempts: Collection[Key], /) -> None:
        # Only the first line counts, so the file need not be truncated. It is not synced either:
        # an attempt that it lacks after a loss of power is `LOST` at `lost_after`.
        line = msgspec.json.encode(_Running(self._holder, tuple(attempts))) + b"\n"
        os.pwrite(self._open(), line, 0)

    def keep(self, key: Key, reports: Sequence[Report], /) -> None:
        reason = reports[-1].outcome and reports[-1].outcome.reason
        kept = _Kept(tuple(map(_without_secrets, reports)))
        if isinstance(reason, Message):
            kept = replace(kept, code=reason.code, arguments=reason.arguments)
        disk.sync_descriptor(self._open())
        path = self._folder / f"{self._id}.{next(self._numbers)}.outcome"
        self._kept[key] = path
        with open(path, "xb", opener=_private) as file:
            file.write(msgspec.json.encode(kept, enc_hook=str))
            file.flush()
            disk.sync_descriptor(file.fileno())
        disk.sync(self._folder)

    def discard(self, key: Key, /) -> None:
        if path := self._kept.pop(key, None):
            path.unlink(missing_ok=True)

    def recover(self, deliver: Deliver, give_up: Callable[[str], None] | None = None, /) -> None:
        for path in self._folder.glob("*.running") if self._is_private() else ():
            # Its process lives, or another has just recovered it.
            with suppress(BlockingIOError, FileNotFoundError), path.open("rb") as file:
                if not os.fstat(file.fileno()).st_size:  # Its process has yet to lock it.
                    continue
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                running = _parse(file.readline())
                if not self._deliver(path.stem, running, deliver):
                    continue
                path.unlink()
                if running and give_up and running.holder not in self._holders():
                    give_up(running.holder)

    def lock_descriptors(self) -> Sequence[int]:
        try:
            return (self._open(),)
        except OSError:
            return ()

    def close(self) -> None:
        with self._lock:
            if self._descriptor < 0:
                return
            with suppress(OSError, msgspec.DecodeError):
                size = os.fstat(self._descriptor).st_size
                line = os.pread(self._descriptor, size, 0).partition(b"\n")[0]
                if not (self._kept or msgspec.json.decode(line, type=_Running).attempts):
                    (self._folder / f"{self._id}.running").unlink()
            os.close(self._descriptor)
            self._descriptor = -1

    def _is_private(self) -> bool:
        """Whoever can write there can report for this user's workers."""
        try:
            found = self._folder.lstat()
        except OSError:
            return False
        return found.st_uid == os.geteuid() and not found.st_mode & 0o022

    def _open(self) -> int:
        with self._lock:
            if self._descriptor < 0:
                self.make_folder()
                descriptor = _private(self._folder / f"{self._id}.running", os.O_RDWR | os.O_CREAT)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    os.write(descriptor, msgspec.json.encode(_Running(self._holder)) + b"\n")
                except OSError:
                    os.close(descriptor)
                    raise
                self._descriptor = descriptor
            return self._descriptor

    def _holders(self) -> set[str]:
        holders = set[str]()
        for path in self._folder.glob("*.running"):
            with suppress(FileNotFoundError), path.open("rb") as file:
                # The name comes first and never changes, so it is whole even during a write.
                holders.update(map(os.fsdecode, _HOLDER.findall(file.readline())))
        return holders

    def _deliver(self, process: str, running: _Running | None, deliver: Deliver) -> bool:
        paths = sorted(self._folder.glob(f"{process}.*.outcome"))
        if running is not None:
            # A `LOST` changes nothing for an attempt that has ended, so the outcomes go first.
            lost = [Report(*key, 0, NewOutput(), DIED) for key in running.attempts]
            if not all(deliver(running.holder, _read(path)) for path in paths):
                return False
            if not deliver(running.holder, lost):
                return False
        for path in paths:
            path.unlink()
        return True


def _parse(line: bytes) -> _Running | None:
    try:
        return msgspec.json.decode(line, type=_Running)
    except msgspec.DecodeError:  # A loss of power has torn it.
        return None


def _read(path: Path) -> Sequence[Report]:
    try:
        kept = msgspec.json.decode(path.read_bytes(), type=_Kept)
    except msgspec.DecodeError:  # Its process died while it wrote.
        return ()
    *earlier, last = kept.reports
    if last.outcome and last.outcome.reason and kept.code:
        reason = Message(last.outcome.reason, kept.code, kept.arguments)
        last = replace(last, outcome=replace(last.outcome, reason=reason))
    return [*earlier, last]


def _without_secrets(report: Report) -> Report:
    """Drop a result that holds a secret. A later step must not receive its masked form instead."""
    outcome = report.outcome
    if outcome and outcome.whole_result:
        outcome = replace(outcome, result=None, whole_result=None)
    return replace(report, outcome=outcome, within_lease=False)


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
