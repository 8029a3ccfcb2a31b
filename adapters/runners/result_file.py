"""The file that a command finds in `$ONCEGATE_RESULT`.

The job's user may write the file but not its folder, and the worker reads it through the descriptor
that made it. So a job cannot swap in a link and have a worker that is root read another file.
"""

import os
import secrets
import tempfile
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path

from oncegate.adapters.outbound.shortage import is_shortage
from oncegate.adapters.runners.accounts import Account
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.masking import Mask
from oncegate.domain.values import replace

_SHARED_FOLDER = "/tmp"  # noqa: S108 (the worker's own TMPDIR may be closed to another user)


class ResultFolders:
    """Folders for one attempt at a time. They are reused, because removing one is slow."""

    def __init__(self, *, for_other_users: bool) -> None:
        self._parent = _SHARED_FOLDER if for_other_users else None
        self._free: deque[Path] = deque()

    def take(self) -> Path:
        with suppress(IndexError, FileNotFoundError):
            folder = self._free.pop()
            # A cleaner of temporary files may have removed it, and someone else taken its name.
            if folder.lstat().st_uid == os.geteuid():
                return folder
        return Path(tempfile.mkdtemp(prefix="oncegate-result-", dir=self._parent))

    def give_back(self, folder: Path) -> None:
        self._free.append(folder)

    def close(self) -> None:
        while self._free:
            with suppress(OSError, IndexError):
                self._free.pop().rmdir()


class ResultFile:
    def __init__(self, folders: ResultFolders) -> None:
        self._folders = folders
        self._path: Path | None = None
        self._descriptor = -1
        self._cleanup = ExitStack()

    def create(self, account: Account) -> dict[str, str]:
        """Create the file and return its variable, or no variable if the disk refuses the file.

        A command must still run on a full or read-only disk: it may be the one that frees space.
        """
        self.close()
        try:
            self._path = self._make(account)
        except OSError as error:
            self.close()
            if is_shortage(error):
                raise
            return {}
        return {"ONCEGATE_RESULT": str(self._path)}

    def add_to(self, outcome: Outcome, mask: Mask) -> Outcome:
        """Bad content fails an attempt that would otherwise have succeeded."""
        try:
            written = self._read()
            return outcome if written is None else outcome.with_result(written, mask)
        except Invalid as error:
            if outcome.status is not Status.SUCCESS:
                return outcome
            return replace(outcome, status=Status.FAILED, reason=error.detail)

    def close(self) -> None:
        self._path = None
        with suppress(OSError):
            self._cleanup.close()

    def _make(self, account: Account) -> Path:
        folder = self._folders.take()
        self._cleanup.callback(self._folders.give_back, folder)
        path = folder / f"{secrets.token_hex(16)}.json"
        self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._cleanup.callback(os.close, self._descriptor)
        self._cleanup.callback(path.unlink)
        if account.is_foreign:
            try:
                os.fchown(self._descriptor, account.uid, account.gid)
            except PermissionError:
                # Without the capability CHOWN, the secret name is what keeps other users out.
                os.fchmod(self._descriptor, 0o666)
        folder.chmod(0o511 if account.is_foreign else 0o500)
        self._cleanup.callback(folder.chmod, 0o700)
        return path

    def _read(self) -> bytes | None:
        if self._path is None:
            return None
        with suppress(OSError):  # A cleaner of temporary files may have removed it.
            if not os.path.samestat(self._path.lstat(), os.fstat(self._descriptor)):
                raise Invalid(
                    message("result_replaced", "The result file was replaced; write into it.")
                )
        written = os.pread(self._descriptor, results.MAX_BYTES + 1, 0)
        is_blank = len(written) <= results.MAX_BYTES and not written.strip()
        return None if is_blank else written
