"""Pauses: periods in which nothing of a tenant, a group or a job starts."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.runs.later import HORIZON, Later
from oncegate.domain.text import is_prose
from oncegate.domain.values import Frozen, replace

MAX_REASON = 200
MAX_IN_FORCE = 200
"""Every start and every claim reads the pauses of its tenant, so their number is bounded."""

Period = tuple[datetime, datetime]


class Stage(StrEnum):
    """The waiting executions must be reviewed when a pause begins, and again when it ends."""

    BEGUN = "begun"
    REVIEWED = "reviewed"
    ENDED = "ended"
    PAST = "past"
    """It has ended and been reviewed. It is kept so that paused time can be added up."""


class Pause(Frozen):
    """With neither a job nor a group, it covers the whole tenant."""

    id: str
    tenant: str
    job_id: int | None
    job_group: str | None
    reason: str
    actor: str
    started_at: datetime
    ends_at: datetime | None
    stage: Stage = Stage.BEGUN

    @property
    def selection(self) -> tuple[int | None, str | None]:
        return self.job_id, self.job_group

    def covers(self, job_id: int, group: str) -> bool:
        return self.job_id in (None, job_id) and self.job_group in (None, group)

    def in_force(self, now: datetime) -> bool:
        is_open = self.stage in (Stage.BEGUN, Stage.REVIEWED)
        return is_open and (self.ends_at is None or now < self.ends_at)

    def needs_review(self, now: datetime) -> bool:
        return self.stage is not (Stage.REVIEWED if self.in_force(now) else Stage.PAST)

    def reviewed(self, now: datetime) -> Self:
        return replace(self, stage=Stage.REVIEWED if self.in_force(now) else Stage.PAST)

    def end(self, now: datetime) -> Self:
        return replace(self, ends_at=now, stage=Stage.ENDED)

    def within(self, first: datetime, last: datetime) -> Period:
        """The part of a period that was paused. If there is none, it ends before it begins."""
        return max(self.started_at, first), min(self.ends_at or last, last)


def total(periods: Iterable[Period]) -> timedelta:
    """Add up periods, counting only once the time in which several overlap."""
    length, reached = timedelta(), None
    for first, last in sorted(periods):
        begin = first if reached is None else max(first, reached)
        if last > begin:
            length, reached = length + (last - begin), last
    return length


def checked_reason(text: str) -> str:
    reason = " ".join(text.split())
    if not (0 < len(reason) <= MAX_REASON and is_prose(reason)):
        raise Invalid(
            message(
                "pause_reason",
                "A pause needs a reason of 1 to %(most)s printable characters.",
                most=MAX_REASON,
            )
        )
    return reason


def checked_end(end: Later | None, now: datetime) -> datetime | None:
    if end is None:
        return None
    ahead = end.when if isinstance(end.when, timedelta) else end.when - now
    if not timedelta() < ahead <= HORIZON:
        raise Invalid(
            message(
                "pause_end",
                "A pause must end in the future, and within %(days)s days.",
                days=HORIZON.days,
            )
        )
    return end.run_at(now)
