"""Counts and durations of each job's executions."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from oncegate.domain.runs.executions import Status
from oncegate.domain.values import Frozen


class Ended(Frozen):
    """The totals of a job's executions that ended in one status, including deleted ones."""

    job_id: int
    status: Status
    count: int
    duration: int
    """The sum of their durations, in milliseconds."""
    last_ended_at: datetime
    cpu_time: int = 0
    """The sum over all their measured attempts, in milliseconds."""
    peak_memory: int | None = None
    """That of the latest one whose memory was measured, in bytes."""


class Pending(Frozen):
    """The count of a job's waiting executions, or of its running ones."""

    job_id: int
    status: Status
    count: int
    since: datetime
    """When the oldest one was accepted, is due for a retry or, if running, was started."""


class Figures(Frozen):
    """The totals of all of a tenant's jobs."""

    now: datetime
    jobs: Mapping[int, str]
    """The names of the jobs that are not pruned, by id."""
    ended: Sequence[Ended]
    pending: Sequence[Pending]
