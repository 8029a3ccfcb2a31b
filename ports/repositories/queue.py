"""The executions that have not ended."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.queue.turns import Backlog
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import Frozen


class Head(Frozen):
    """The oldest ready execution of one job in one backlog."""

    backlog: Backlog
    job_id: int
    job_name: str
    job_group: str
    position: int
    """It is higher for an execution that was accepted later."""


class Queue(Protocol):
    def backlogs(self, runner: RunnerKind, tenant: str | None = None, /) -> Sequence[Backlog]:
        """Those that hold a ready execution, of one tenant or of all."""

    def heads(self, runner: RunnerKind, tenant: str, /) -> Sequence[Head]: ...
    def take_next(self, backlog: Backlog, after_job: int, /) -> Execution | None:
        """The oldest execution of the job that has the next higher id."""

    def take_of(self, backlog: Backlog, job_id: int, /) -> Execution | None:
        """The oldest execution of that job."""

    def take_like(self, execution: Execution, limit: int, /) -> Sequence[Execution]:
        """The oldest ready executions that have the job and the placement of this one."""

    def next_due_at(self) -> datetime | None:
        """When the first wait for a time ends."""

    def take_due(self, limit: int, /) -> Sequence[Execution]:
        """Those whose wait for a time is over, oldest first."""

    def timed_ahead(self, after: datetime, limit: int, /) -> Sequence[str]:
        """Those whose wait of a fixed length began *after* that time."""

    def any_unsent(self, backlog: Backlog, since: datetime, /) -> bool:
        """Whether it holds an execution that has not been sent to the broker *since* then."""

    def mark_sent(self, backlog: Backlog, since: datetime, limit: int, /) -> Sequence[str]:
        """Take some of those, and note that they are sent now."""

    def mark_unsent(self, execution_id: str, /) -> None: ...
    def busy(self, job_id: int, /) -> bool:
        """Whether one of the job's executions has got past the overlap policy and has not ended."""

    def first_queued(self, job_id: int, /) -> str | None: ...
    def is_running(self, job_id: int, /) -> bool: ...
    def blocked(self, execution: Execution, /) -> bool:
        """Whether another execution of its job runs.

        Before its first attempt, one that pauses for a retry or is earlier in line counts too.
        """

    def overtaken(self, execution: Execution, /) -> bool:
        """Whether a newer execution of its job, other than a backfill, has started.

        Before its first attempt, one that is queued or ready counts too. Newer means accepted
        later, and a delayed execution counts from its `run_at`.
        """

    def take_older(self, execution: Execution, limit: int, /) -> Sequence[Execution]:
        """Older executions of its job that wait and have had no attempt, other than backfills."""

    def take(self, execution_id: str, /) -> Execution | None:
        """Lock it, unless another transaction has."""

    def move(self, execution: Execution, /) -> None:
        """Store its new pool and priority."""

    def announce(self, heads: Sequence[Head], /) -> None:
        """Wake the workers, and the devices of these jobs."""

    def running_by_holder(self) -> Mapping[str, int]: ...
    def leased(self) -> Sequence[str]:
        """Those that a worker or a device holds."""

    def overdue(self, limit: int, /) -> Sequence[str]:
        """Those whose lease has run out."""

    def held_by(self, holder: str, /) -> Mapping[str, bool]:
        """What *holder* runs, and whether each is being cancelled."""
