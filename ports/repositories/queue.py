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
    """Its place in the order of acceptance: higher means accepted later."""


class Queue(Protocol):
    def backlogs(self, runner: RunnerKind, tenant: str | None = None, /) -> Sequence[Backlog]:
        """Return the backlogs that hold a ready execution, for one tenant or for all."""

    def heads(self, runner: RunnerKind, tenant: str, /) -> Sequence[Head]: ...
    def take_next(self, backlog: Backlog, after_job: int, /) -> Execution | None:
        """Take the oldest execution of the backlog's first job whose id is above *after_job*."""

    def take_of(self, backlog: Backlog, job_id: int, /) -> Execution | None:
        """Take the job's oldest execution in the backlog."""

    def take_like(self, execution: Execution, limit: int, /) -> Sequence[Execution]:
        """Take the oldest ready executions with the same job and placement as *execution*."""

    def next_due_at(self) -> datetime | None:
        """Return when the earliest timed wait ends."""

    def take_due(self, limit: int, /) -> Sequence[Execution]:
        """Take the executions whose timed wait is over, oldest first."""

    def timed_ahead(self, after: datetime, limit: int, /) -> Sequence[str]:
        """Return the ids of executions whose fixed-length wait, such as a retry delay, began after
        *after*.
        """

    def any_unsent(self, backlog: Backlog, since: datetime, /) -> bool:
        """Whether the backlog has an execution that was not sent to the broker after *since*."""

    def mark_sent(self, backlog: Backlog, since: datetime, limit: int, /) -> Sequence[str]:
        """Mark up to *limit* executions that were not sent after *since* as sent, and return their
        ids.
        """

    def mark_unsent(self, execution_id: str, /) -> None: ...
    def busy(self, job_id: int, /) -> bool:
        """Whether one of the job's executions has got past the overlap policy and has not ended."""

    def first_queued(self, job_id: int, /) -> str | None: ...
    def is_running(self, job_id: int, /) -> bool: ...
    def blocked(self, execution: Execution, /) -> bool:
        """Whether another execution of the same job is running.

        Before *execution*'s first attempt, one that waits for a retry or is ahead in the queue
        counts too.
        """

    def overtaken(self, execution: Execution, /) -> bool:
        """Whether a newer execution of the same job, other than a backfill, has started.

        Before *execution*'s first attempt, a newer one that is queued or ready counts too. Newer
        means accepted later, and a delayed execution counts from its `run_at`.
        """

    def take_older(self, execution: Execution, limit: int, /) -> Sequence[Execution]:
        """Take the job's older executions that wait and have had no attempt, except backfills."""

    def take(self, execution_id: str, /) -> Execution | None:
        """Lock and return the execution, or return None if another transaction has locked it."""

    def move(self, execution: Execution, /) -> None:
        """Store the execution's new pool and priority."""

    def announce(self, heads: Sequence[Head], /) -> None:
        """Wake the workers, and the devices of these jobs."""

    def running_by_holder(self) -> Mapping[str, int]: ...
    def leased(self) -> Sequence[str]:
        """Return the ids of the executions that a worker or a device holds."""

    def overdue(self, limit: int, /) -> Sequence[str]:
        """Return the ids of the executions whose lease has expired."""

    def held_by(self, holder: str, /) -> Mapping[str, bool]:
        """Map the id of each execution that *holder* runs to whether it is being cancelled."""
