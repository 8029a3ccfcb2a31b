"""The overview page: the problems that need attention, and a timeline of recent and coming runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.runs.executions import ENDINGS, ExecutionSummary, Status
from oncegate.domain.values import Frozen

REACH = timedelta(hours=24)
CELL = timedelta(minutes=30)
CELLS = REACH // CELL


class AttentionKind(StrEnum):
    """The kinds of problem, in the order in which they are shown."""

    NO_WORKER = "no_worker"
    FAILING = "failing"
    MISSED = "missed"
    STUCK = "stuck"
    SLOW = "slow"
    APPROVAL = "approval"
    DELIVERY = "delivery"
    HOOK = "hook"
    EXPIRING = "expiring"
    ISSUER_DISABLED = "issuer_disabled"


class Subject(StrEnum):
    JOB = "job"
    TOKEN = "token"
    HOOK = "hook"
    RECEIVER = "receiver"


class AttentionItem(Frozen):
    kind: AttentionKind
    subject: str
    """The name of the job, token or hook, or the receiver of one of the gate's own alerts."""
    text: str
    time: datetime | None = None
    execution_id: str | None = None
    id: str | None = None
    """The id of the token or the hook."""
    about: Subject = Subject.JOB
    related_job: str | None = None
    """The workflow in which a job failed, or the job that a hook could not start."""


class Track(Frozen):
    """One job on the timeline. Cell 0 begins now, and negative cells lie in the past."""

    job_name: str
    past: Mapping[int, Status]
    upcoming: Sequence[int]
    known_from: int
    """The first cell with complete data.

    Earlier executions were not read, because there are too many.
    """
    waiting: bool = False
    """Whether an execution waits now for something other than its time."""

    @property
    def is_empty(self) -> bool:
        return not (self.past or self.upcoming or self.waiting)


class Overview(Frozen):
    now: datetime
    concerns: Sequence[AttentionItem]
    cut: Sequence[AttentionKind]
    """The kinds of problem whose lists were truncated."""
    tracks: Sequence[Track]


def cell_of(time: datetime, now: datetime) -> int:
    return (time - now) // CELL


def past_cells(executions: Sequence[ExecutionSummary], now: datetime) -> dict[int, Status]:
    """Return each past cell's most important status: failed, running, then succeeded.

    An execution is placed where it started, or where it ended without starting.
    """
    cells = {
        min(cell_of(time, now), -1): each.status
        for each in sorted(executions, key=lambda each: _weight(each.status))
        if each.status is not Status.ACCEPTED and (time := each.started_at or each.ended_at)
    }
    return {cell: status for cell, status in sorted(cells.items()) if cell >= -CELLS}


def _weight(status: Status) -> tuple[bool, bool, bool]:
    return ENDINGS.get(status) is Ending.FAILURE, not status.final, status is Status.SUCCESS
