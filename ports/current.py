"""What a Python job can learn about the attempt that runs it. The runners provide it."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from oncegate.domain.text import suggestion


@dataclass(frozen=True, slots=True)
class CurrentAttempt:
    """What `oncegate.current()` returns."""

    execution_id: str
    job: str
    attempt: int
    """The attempt's number, counted from 1."""
    scheduled_for: datetime | None
    """The slot of the job's schedule that this execution stands for, in UTC."""
    _env: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    _files: Callable[[], str] | None = field(default=None, repr=False, compare=False)
    _inputs: str | None = field(default=None, repr=False, compare=False)

    @property
    def files(self) -> Path:
        """The folder whose files are stored with the attempt once the function has returned."""
        if self._files is None:
            raise LookupError("This attempt has no folder for files.")
        (folder := Path(self._files())).mkdir(0o700, exist_ok=True)
        return folder

    @property
    def inputs(self) -> Path:
        """The folder that holds a folder of files for each step in this step's `inputs`."""
        if self._inputs is None:
            raise LookupError(f"The job {self.job!r} was not started by a step that has 'inputs'.")
        return Path(self._inputs)

    def secret(self, name: str) -> str:
        """The value of *name* in the job's `env`, as it was read for this attempt."""
        if name not in self._env:
            ending = suggestion(name, list(self._env))
            raise LookupError(f"The job {self.job!r} has no {name!r} in its env{ending}")
        return self._env[name]


running: ContextVar[CurrentAttempt] = ContextVar("oncegate.current")


def current() -> CurrentAttempt:
    """The attempt that the calling code belongs to. Raises `RuntimeError` outside a job."""
    if (attempt := running.get(None)) is None:
        raise RuntimeError(
            "oncegate.current() was called outside a job. It works while a worker runs the job's "
            "function; in a thread that the job starts, pass its value on, and in a test, run the "
            "job with gate.testing()."
        )
    return attempt
