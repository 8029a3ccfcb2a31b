"""Rules for resuming a failed workflow, so that no step that succeeded is repeated."""

from collections.abc import Mapping

from msgspec import field

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import ExecutionSummary
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workflows import workflows
from oncegate.domain.workflows.workflows import StepRun


class AlreadyResumed(Conflict):
    """Another execution is resuming the same workflow, or has resumed it successfully."""

    def __init__(self, other: ExecutionSummary) -> None:
        self.execution_id = other.id
        super().__init__(
            message(
                "resume_succeeded", "It was already resumed, and %(id)s succeeded.", id=other.id
            )
            if other.status.final
            else message(
                "resume_under_way", "It was already resumed, and %(id)s has not ended.", id=other.id
            )
        )


class Resumption(Frozen):
    """What a new workflow takes over from an earlier run."""

    continues: str | None = None
    """The id of the earlier run."""
    kept: Mapping[str, StepRun] = field(default_factory=dict)
    """The earlier runs that succeeded and are not repeated, by step name."""
    redone: Mapping[str, StepRun] = field(default_factory=dict)
    """The earlier runs that failed and are rerun, by step name."""

    @classmethod
    def of(cls, earlier_id: str, workflow: Workflow, runs: Mapping[str, StepRun]) -> "Resumption":
        reusable = workflows.reusable(workflow, runs).items()
        kept = {name: run for name, run in reusable if run.succeeded}
        return cls(earlier_id, kept, {name: run for name, run in reusable if not run.succeeded})


def as_run(workflow: Workflow, runs: Mapping[str, StepRun]) -> Workflow:
    """Update an earlier definition with the current names of its steps' jobs."""
    steps = {
        name: replace(step, job=runs[name].job_name) if name in runs else step
        for name, step in workflow.steps.items()
    }
    return Workflow(steps)


def added_jobs(old: Workflow, new: Workflow) -> set[str]:
    """The jobs of the steps that are new, or that ran another job before."""
    return {
        step.job
        for name, step in new.steps.items()
        if name not in old.steps or old.steps[name].job != step.job
    }


def would_repeat(step: str) -> Conflict:
    return Conflict(
        message(
            "resume_would_repeat",
            "The step %(step)s succeeded, and would run again: it was renamed, moved or given "
            "another job, or a step before it was. Undo that change to resume, or rerun the whole "
            "workflow.",
            step=repr(step),
        )
    )
