"""The executions that have not ended, and the pools that limit how many of them run."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.queue.pauses import Pause
from oncegate.domain.queue.turns import Backlog
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.values import Frozen


class Head(Frozen):
    """The oldest ready execution of one job in one backlog."""

    backlog: Backlog
    job_id: int
    job_name: str
    job_group: str
    position: int
    """The execution's place in the order of acceptance: higher means accepted later."""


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
        """Return the ids of executions that began a fixed-length wait later than *after*."""

    def any_unsent(self, backlog: Backlog, since: datetime, /) -> bool:
        """Whether the backlog has an execution that was not sent to the broker after *since*."""

    def mark_sent(self, backlog: Backlog, since: datetime, limit: int, /) -> Sequence[str]:
        """Mark executions that were not sent after *since* as sent, and return their ids."""

    def mark_unsent(self, execution_id: str, /) -> None: ...
    def busy(self, job_id: int, /) -> bool:
        """Whether the job has an unfinished execution that has passed its overlap check."""

    def first_queued(self, job_id: int, /) -> str | None: ...
    def is_running(self, job_id: int, /) -> bool: ...
    def blocked(self, execution: Execution, /, *, paused_too: bool) -> bool:
        """Whether another execution of the same job is running.

        Before *execution*'s first attempt, one that waits for a retry or is ahead in the queue
        counts too. With *paused_too*, the queue includes those whose wait is still a pause.
        """

    def overtaken(self, execution: Execution, /, *, paused_too: bool) -> bool:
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


class Pools(Protocol):
    def lock(self, tenant: str, /) -> None:
        """Take the tenant's lock, which covers all of its pools, until the transaction ends.

        One lock for all pools avoids deadlocks between them. Take it before any row lock where
        possible: if a body asks later and would have to wait, the store restarts it with the lock
        taken first.
        """

    def try_locks(self, tenants: Iterable[str], /) -> frozenset[str]:
        """Lock each tenant whose lock is free, and return all tenants found busy in this
        transaction.

        After this call, `lock` never waits. If it finds a tenant's lock taken, the store restarts
        the body, and this method then reports that tenant as busy.
        """

    def get(self, tenant: str, name: str, /) -> Pool | None: ...
    def of(self, tenant: str, /) -> Sequence[Pool]:
        """Return the tenant's pools, ordered by name."""

    def add(self, pool: Pool, /) -> None: ...
    def save(self, pool: Pool, /) -> None: ...
    def remove(self, tenant: str, name: str, /) -> None: ...
    def in_use(self, tenant: str, name: str, /) -> int:
        """Count the running attempts of the pool's current jobs, whenever they started."""

    def holders(self, tenant: str, name: str, /) -> Mapping[str, int]:
        """The same count, by job name."""

    def room(self, tenant: str, name: str, /) -> int | None:
        """Count the pool's free slots. Returns None if there is no such pool."""

    def waiting(self, tenant: str, name: str, /) -> int:
        """Count the ready executions that need a slot in the pool."""

    def users(self, tenant: str, name: str, /) -> Mapping[str, str]:
        """Return the name and source file of each job that uses the pool."""

    def tenants_about_to_fire(self) -> Sequence[str]:
        """Return, sorted, the tenants in which a workflow or a job with a pool is due to fire."""


class StepSpan(Frozen):
    """The period in which a workflow had unfinished steps of one job."""

    job_id: int
    job_group: str
    first: datetime
    last: datetime | None
    """None while one of them is unfinished."""


class StepKind(Frozen):
    """One step that stands for all those with the same workflow, job and wait."""

    execution_id: str
    waiting_for: Wait


class Pauses(Protocol):
    """Take the tenant's lock before changing a pause."""

    def current(self, tenant: str | None, /) -> Sequence[Pause]:
        """Return the pauses that are not `PAST`, oldest first, for one tenant or for all."""

    def since(self, tenant: str, time: datetime, /) -> Sequence[Pause]:
        """Return the pauses that had not ended at *time*."""

    def add(self, pause: Pause, /) -> None: ...
    def save(self, pause: Pause, /) -> None: ...
    def purge(self, before: datetime, limit: int, /) -> int: ...
    def exclude_claims(self, tenant: str, /) -> None:
        """Wait for the tenant's admitted claims to commit, and admit no other until this does."""

    def admit_claim(self, tenant: str, /) -> bool:
        """Whether a claim may go on, which it may not while a pause is being stored."""

    def busy_jobs(self, tenant: str, /) -> Sequence[tuple[int, str]]:
        """Return the id and the group of each job that has an unfinished execution."""

    def step_spans(self, workflow_id: str, /) -> Sequence[StepSpan]:
        """Include the steps of nested workflows."""

    def step_kinds(self, workflow_id: str, /) -> Sequence[StepKind]:
        """Return each kind of waiting step, including those of nested workflows."""
