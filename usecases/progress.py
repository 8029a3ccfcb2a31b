"""How far each step of a workflow has come, as far as the one who asks may know."""

from collections.abc import Sequence
from dataclasses import dataclass

from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.executions import Execution
from oncegate.domain.principals import Staff, covers
from oncegate.domain.steps import Step, Workflow
from oncegate.domain.workflows import StepRun
from oncegate.ports.transaction import Tx


@dataclass(frozen=True, slots=True)
class StepProgress:
    name: str
    step: Step
    run: StepRun | None
    """None if it has not started, or is hidden."""
    hidden: bool
    """A grant on a workflow tells nothing about its steps' executions."""


def of(tx: Tx, asker: Staff, workflow: Execution) -> Sequence[StepProgress]:
    try:
        target = tx.jobs.definition(workflow.revision).target
    except (Damaged, PepperMissing):
        return ()
    runs, found = tx.workflows.steps(workflow.id), []
    for name, step in target.in_order() if isinstance(target, Workflow) else ():
        job = asker.grant and tx.jobs.get(workflow.tenant, step.job)
        hidden = bool(job and not covers(asker, job.name, job.rules.group))
        found.append(StepProgress(name, step, None if hidden else runs.get(name), hidden))
    return found
