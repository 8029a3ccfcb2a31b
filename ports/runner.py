"""Running one attempt of an execution."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from typing import Protocol

from oncegate.domain.jobs.params import Argument, Value
from oncegate.domain.jobs.targets import Target
from oncegate.domain.runs.executions import Outcome
from oncegate.domain.runs.files import DEFAULT_MAX_SIZE, InputFile, Inputs
from oncegate.domain.values import Frozen, Hidden


class Task(Frozen):
    execution_id: str
    job_name: str
    attempt: int
    target: Target
    params: Hidden[Mapping[str, Value]]
    scheduled_for: datetime | None = None
    """The slot of the job's schedule that this execution stands for."""
    tenant: str = "default"
    isolate: bool = False
    """Whether a Python job runs in a child process."""
    secrets: Hidden[tuple[str, ...]] = ()
    """The values of its secret parameters, to be masked in the output."""
    date_params: frozenset[str] = frozenset()
    declared_params: frozenset[str] = frozenset()
    """The names of all the job's parameters, including those that have no value."""
    memory: int | None = None
    """The most bytes that its processes may use together."""
    has_inputs: bool = False
    max_file_size: int = DEFAULT_MAX_SIZE

    @property
    def arguments(self) -> dict[str, Argument]:
        """The keyword arguments of a Python job, which receives dates as objects."""
        return {
            name: date.fromisoformat(str(value)) if name in self.date_params else value
            for name, value in self.params.items()
        }


Content = Callable[[], Iterator[bytes]]
"""Reads a file from its start, each time that it is called."""


class Transfers(Protocol):
    """Moves one attempt's files. It waits out an outage, and a refusal is an `OncegateError`."""

    def inputs(self) -> Inputs: ...
    def read(self, file: InputFile, /) -> Iterator[bytes]: ...
    def put(self, name: str, size: int, content: Content, /) -> None:
        """Call it only once the job has ended."""


class Run(Protocol):
    """One attempt.

    One thread calls `perform`, and any thread may call the other, non-blocking methods.
    """

    def perform(self) -> Outcome:
        """Run the job, and return SUCCESS or FAILED once all of its work has stopped."""

    def stop(self) -> None:
        """Ask the job to stop gracefully."""

    def kill(self) -> None:
        """Stop the job by force, where its kind of runner can."""

    def allow_until(self, deadline: float, /) -> None:
        """Kill the work at this `time.monotonic` deadline, even if this process has died."""


class Runner(Protocol):
    def prepare(
        self, task: Task, output: Callable[[bytes], None], transfers: Transfers | None = None, /
    ) -> Run:
        """Create a run without starting it. The run streams what it prints to *output*."""

    def close(self) -> None: ...
