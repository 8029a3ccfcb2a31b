"""An attempt's inputs, which are fetched before it starts, and the files that it leaves."""

import hashlib
import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.outbound.shortage import is_shortage
from oncegate.adapters.runners.accounts import Account
from oncegate.adapters.runners.folders import Folder, Folders, new_path
from oncegate.adapters.runners.masked_output import MaskedOutput
from oncegate.domain.errors import Invalid, OncegateError
from oncegate.domain.messages import message
from oncegate.domain.runs import files
from oncegate.domain.runs.evidence import MAX_FILES
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.files import InputFile
from oncegate.domain.values import replace
from oncegate.ports.runner import Task, Transfers


class AttemptFiles:
    def __init__(self, task: Task, transfers: Transfers | None, folders: Folders) -> None:
        """Without *transfers*, the job gets no folders."""
        self._task, self._transfers, self._folders = task, transfers, folders
        self._owner: Account | None = None
        self._path: str | None = None
        self._naming = threading.Lock()
        self._files: Folder | None = None
        self._inputs: Folder | None = None

    def for_command(self, account: Account) -> dict[str, str]:
        """The variables that name the folders. It may be called again after a shortage."""
        self.close()
        if self._transfers is None:
            return {}
        self._owner = account if account.is_foreign else None
        self._folders.sweep(self._owner)
        self._path = new_path(self._owner)
        try:
            self._files = self._folders.take(self._owner)
            self._path = self._files.path
        except OSError as error:
            # A command must still run on a full disk: it may be the one that frees space. Its
            # variable then names a missing folder, because an empty one would mean the root.
            if is_shortage(error):
                raise
        inputs = self._fetch_inputs() or new_path(self._owner)
        return {"ONCEGATE_FILES": self._path, "ONCEGATE_INPUTS": inputs}

    def for_function(self) -> tuple[Callable[[], str] | None, str | None]:
        """A function that gives the path for its files, and the path of its inputs.

        The folder is named when the job first asks for it, so a job that never asks makes no system
        call for it. Another process cannot ask, and gets a name at once.
        """
        if self._transfers is None:
            return None, None
        self._folders.sweep(None)
        name = partial(str, self._name_folder()) if self._task.isolate else self._name_folder
        return name, self._fetch_inputs()

    def store(self, outcome: Outcome, output: MaskedOutput) -> Outcome:
        """Store each file that can be stored. One that cannot fails a successful attempt."""
        try:
            faults = list(self._store_all(output))
        except OSError as error:
            faults = [
                message(
                    "files_unreadable",
                    "$ONCEGATE_FILES cannot be read as a folder. %(cause)s",
                    cause=_cause(error),
                )
            ]
        for fault in faults:
            output.flush()
            output.note(fault)
        if faults and outcome.status is Status.SUCCESS:
            return replace(outcome, status=Status.FAILED, reason=faults[0])
        return outcome

    def close(self) -> None:
        for folder in filter(None, (self._files, self._inputs)):
            folder.remove()
        self._path = self._files = self._inputs = None

    def _name_folder(self) -> str:
        with self._naming:  # Several of a job's threads may ask at once.
            self._path = self._path or new_path(None)
            return self._path

    def _fetch_inputs(self) -> str | None:
        if not (self._task.has_inputs and self._transfers):
            return None
        try:
            self._inputs = folder = Folder.make(self._owner)
            inputs = self._transfers.inputs()
            for step in inputs.steps:
                with folder.inside(files.plain_name(step)):
                    pass
            for each in inputs.files:
                self._fetch(self._transfers, folder, each)
        except (OSError, OncegateError) as error:
            if is_shortage(error):
                raise
            raise Failure(
                message(
                    "inputs_failed",
                    "Its inputs could not be fetched. %(cause)s",
                    cause=_cause(error),
                )
            ) from None
        return folder.path

    def _fetch(self, transfers: Transfers, folder: Folder, wanted: InputFile) -> None:
        names = tuple(map(files.plain_name, wanted.folders))
        digest = hashlib.sha256()
        with os.fdopen(folder.create(names, files.plain_name(wanted.name)), "wb") as file:
            for chunk in transfers.read(wanted):
                file.write(chunk)
                digest.update(chunk)
        if digest.hexdigest() != wanted.sha256:
            path = wanted.path
            raise Invalid(
                message("input_damaged", "%(path)s does not match its digest.", path=path)
            )

    def _store_all(self, output: MaskedOutput) -> Iterator[str]:
        """Yield a reason for each file that is not stored."""
        if self._path is None or self._transfers is None:
            return
        if self._files and self._files.is_as_new():
            self._folders.give_back(self._files)
            self._files = None
            return
        if (folder := self._reopen(self._path)) is None:
            return
        names = sorted(folder.names(MAX_FILES + 1))
        if len(names) > MAX_FILES:
            yield files.TOO_MANY
            return
        for name in names:
            try:
                if output.mask.text(name) != name:
                    raise Invalid(message("file_name_secret", "A file's name holds a secret."))
                self._store(self._transfers, folder, files.plain_name(name))
            except (OSError, OncegateError) as error:
                yield message(
                    "file_not_stored",
                    "The file %(name)s was not stored. %(cause)s",
                    name=repr(output.mask.text(name)[:100]),
                    cause=_cause(error),
                )

    def _reopen(self, path: str) -> Folder | None:
        """The folder that is at *path* now. A job may have removed it, or made it anew."""
        if self._files and self._files.is_in_place():
            return self._files
        earlier = self._files
        with suppress(FileNotFoundError):
            self._files = Folder(path, self._owner)
            if earlier:
                os.close(earlier.descriptor)
            self._require_own(os.fstat(self._files.descriptor))
            return self._files
        return None

    def _store(self, transfers: Transfers, folder: Folder, name: str) -> None:
        _require_plain(folder.status(name))
        descriptor = folder.open(name)
        try:
            found = os.fstat(descriptor)  # It may have been swapped since the first look.
            _require_plain(found)
            self._require_own(found)
            files.require_size(found.st_size, self._task.max_file_size)
            transfers.put(name, found.st_size, partial(_chunks, descriptor, found.st_size))
        finally:
            os.close(descriptor)

    def _require_own(self, found: os.stat_result) -> None:
        if self._owner and found.st_uid != self._owner.uid:
            raise PermissionError(0, "It belongs to another user than the job's")


def _cause(error: OSError | OncegateError) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) else error.detail


def _require_plain(found: os.stat_result) -> None:
    if stat.S_ISDIR(found.st_mode):
        raise Invalid(message("file_is_folder", "It is a folder; pack it into one file."))
    if stat.S_ISLNK(found.st_mode) or found.st_nlink > 1:
        raise Invalid(message("file_is_link", "It is a link; leave a copy instead."))
    if not stat.S_ISREG(found.st_mode):
        raise Invalid(message("file_is_special", "It is a pipe, a socket or a device."))


def _chunks(descriptor: int, size: int) -> Iterator[bytes]:
    offset = 0
    while offset < size:
        try:
            chunk = os.pread(descriptor, min(files.CHUNK, size - offset), offset)
        except OSError as error:  # As an `OSError`, it would be taken for an outage of the gate.
            raise Invalid(_cause(error)) from None
        if not chunk:
            raise Invalid(message("file_shrank", "It shrank while it was read."))
        offset += len(chunk)
        yield chunk
