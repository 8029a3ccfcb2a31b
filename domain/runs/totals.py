"""What each job's executions add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from oncegate.domain.runs.executions import Status


@dataclass(frozen=True, slots=True)
class Ended:
    """All of a job's executions that ever ended in one status, whether or not they are kept."""

    job_id: int
    status: Status
    count: int
    duration: int
    """Their sum, in milliseconds."""
    last_ended_at: datetime


@dataclass(frozen=True, slots=True)
class Pending:
    """A job's executions that wait, or those that run."""

    job_id: int
    status: Status
    count: int
    since: datetime
    """When the oldest was accepted or, for a retry, is due; of those that run, when it started."""


@dataclass(frozen=True, slots=True)
class Figures:
    """The totals of all of a tenant's jobs."""

    now: datetime
    jobs: Mapping[int, str]
    """The names of those that are not pruned, by id."""
    ended: Sequence[Ended]
    pending: Sequence[Pending]
