"""The steps of a workflow's execution."""

from datetime import datetime
from typing import Self

from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.views.base import View
from oncegate.entrypoints.views.items import ItemCounts
from oncegate.usecases.workflows.progress import StepProgress


class Step(View):
    name: str
    job_name: str
    after: list[str]
    when: str
    hidden: bool
    """Whether its job is outside the caller's grant.

    `jobName` is then masked, and the fields that follow are empty.
    """
    id: str | None = None
    """The id of the step's execution, once it has one."""
    status: Status | None = None
    waiting_for: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    kept: bool = False
    """Whether it was skipped because its success in an earlier run of the workflow was kept."""
    items: ItemCounts | None = None
    """The counts of its items, if it is a fan-out."""

    @classmethod
    def of(cls, progress: StepProgress) -> Self:
        step, run = progress.step, progress.run
        return cls(
            name=progress.name,
            job_name=step.job,
            after=list(step.after),
            when=step.when,
            hidden=progress.hidden,
            id=run and run.id,
            status=run and run.status,
            waiting_for=run and run.waiting_for,
            start_time=run and run.started_at,
            end_time=run and run.ended_at,
            kept=bool(run and run.kept),
            items=progress.items and ItemCounts.copy_of(progress.items),
        )
