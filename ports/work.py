"""The port between an executor and its source of work.

Every value is plain data, so a source may be in another process or on another machine. No value
says who the executor is: the source knows that from its credential. Lengths of time are seconds.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

from oncegate.domain.runs.executions import Outcome
from oncegate.domain.runs.files import InputFile, Inputs
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import Frozen, Hidden
from oncegate.domain.workers.attempt_state import Lease, Limits
from oncegate.ports.runner import Content, Task


class Assignment(Frozen):
    """A claimed attempt, with all that an executor needs to run it."""

    task: Task
    job_id: int
    lease: Lease
    limits: Limits
    output_limit: int | None
    output_offset: int
    """How many bytes the execution's earlier attempts printed."""
    outlives_gate: bool = False
    """Whether the lease is `lost_after` long, and the outcome is wanted even after that."""

    @property
    def key(self) -> tuple[str, int]:
        return self.task.execution_id, self.task.attempt


class Report(Frozen):
    """News of one attempt, which also renews its lease. A repeated report changes nothing more."""

    execution_id: str
    attempt: int
    offset: int
    """Where `printed` begins in the execution's output."""
    printed: Hidden[NewOutput]
    outcome: Hidden[Outcome | None] = None
    more_output: bool = False
    """Whether more output is still to be sent. The attempt ends only with the last of it."""
    within_lease: bool = False
    """Whether the lease holds by the executor's monotonic clock, whatever the wall clock says."""

    @property
    def key(self) -> tuple[str, int]:
        return self.execution_id, self.attempt

    @property
    def ends_attempt(self) -> bool:
        return self.outcome is not None and not self.more_output


class Ack(Frozen):
    """The answer to a report. With neither `lease` nor `ended`, the attempt has been taken away."""

    execution_id: str
    attempt: int
    lease: Lease | None = None
    """The output is stored and the attempt is still held. An outcome must be reported again."""
    ended: bool = False
    """The outcome is stored."""
    polls: bool = False
    """The outcome was taken as a request to try later, and so is no failure."""


class CheckIn(Frozen):
    reports: tuple[Report, ...] = ()
    free: int = 0
    """How many attempts to claim. The slots of the attempts that the reports end are included."""
    held: int = 0
    """How many attempts the executor holds."""
    stuck_jobs: tuple[int, ...] = ()
    """The job's id for each function that is stuck in the executor's process."""


class Reply(Frozen):
    acks: tuple[Ack, ...] = ()
    """A report that has no answer here was not stored, and must be sent again."""
    assignments: tuple[Assignment, ...] = ()
    cancelled: frozenset[str] = frozenset()
    """The ids of the held executions that someone has asked to stop."""
    pause: float = 0
    """How long the executor should wait before it checks in again, unless it is woken."""
    refused: bool = False
    """The executor's credential has ended, so it must stop every run."""


class Presence(Frozen):
    version: str
    concurrency: int


class FileSource(Protocol):
    """Streams files, whose bytes are never part of a value. Each attempt's own thread calls it.

    After `Unavailable` or `OSError` the executor calls again. Any other `OncegateError` is final.
    """

    def put_file(
        self, execution_id: str, attempt: int, name: str, size: int, content: Content, /
    ) -> None:
        """Store a file of a held attempt. A repeat changes nothing more."""

    def list_inputs(self, execution_id: str, attempt: int, /) -> Inputs: ...
    def read_input(
        self, execution_id: str, attempt: int, file: InputFile, offset: int, /
    ) -> Iterator[bytes]: ...


class WorkSource(FileSource, Protocol):
    """Only the executor's own thread calls these. After an exception, it calls again."""

    def check_in(self, request: CheckIn, /) -> Reply:
        """Store the reports, and claim for the free slots. Leases count from before this call.

        An executor that holds attempts calls it many times a second, mostly with no reports.
        """

    def subscribe(self, wake: Callable[[], None], /) -> Callable[[], None]:
        """Call *wake* whenever a check-in may bring news. Returns a function that unsubscribes."""

    def announce(self, presence: Presence, /) -> None:
        """Record that the executor is alive."""

    def leave(self) -> None:
        """Record that the executor claims no more. It may still report."""
