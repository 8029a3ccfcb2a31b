"""Pauses, as callers see them."""

from datetime import datetime
from typing import Self

from oncegate.entrypoints.views.base import View
from oncegate.usecases.runs.pauses import PauseSummary


class Pause(View):
    """With neither a job nor a group, it covers the whole tenant."""

    job: str | None
    group: str | None
    reason: str
    actor: str
    started_at: datetime
    ends_at: datetime | None
    """Without one, it lasts until someone resumes."""
    running: int
    """How many of the attempts that it covers still run."""

    @classmethod
    def of(cls, summary: PauseSummary) -> Self:
        pause = summary.pause
        return cls.copy_of(
            pause, job=summary.job_name, group=pause.job_group, running=summary.running
        )


class Paused(View):
    pauses: list[Pause]
    """One for each job and group that was selected, or one for the tenant."""


class Resumed(View):
    ended: list[Pause]
    remaining: list[Pause]
    """The pauses that are still in force, because they were made with another selection."""
