"""The progress of a workflow's steps, limited to what the caller may see."""

from collections.abc import Sequence

from oncegate.domain.access.principals import Staff, covers
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.steps import Step, Workflow
from oncegate.domain.runs.executions import WORKFLOW, Execution, ExecutionSummary
from oncegate.domain.secret import MASK
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workflows.fan_outs import SUCCEEDED, Counts
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports.transaction import Tx


class StepProgress(Frozen):
    name: str
    step: Step
    run: StepRun | None
    """The step's execution, or None if the step has not started or is hidden."""
    hidden: bool
    """Whether the step's job is outside the caller's grant.

    Access to the workflow does not cover it.
    """
    items: Counts | None = None
    """The counts of the step's items, if it is a fan-out."""
    kept_from: str | None = None
    """For a kept step, the id of the execution that ran."""
    reason: str | None = None
    """Why the step failed, or was denied or cancelled."""


def definition_for(tx: Tx, asker: Staff, revision: int) -> Definition:
    """Load a definition, hiding the job name and values of each step outside the asker's grant."""
    definition = tx.jobs.definition(revision)
    if asker.grant is None or not isinstance(definition.target, Workflow):
        return definition
    steps = dict(definition.target.steps)
    for name, step in steps.items():
        if name in definition.inline:  # The grant on the workflow covers it.
            continue
        job = tx.jobs.get(asker.tenant, step.job)
        if job is None or not covers(asker, job.name, job.rules.group):
            steps[name] = replace(
                step, job=MASK, params={}, for_each=None if step.for_each is None else []
            )
    return replace(definition, target=Workflow(steps))


def of(tx: Tx, asker: Staff, workflow: Execution) -> Sequence[StepProgress]:
    try:
        target = definition_for(tx, asker, workflow.revision).target
    except (Damaged, PepperMissing):
        return ()
    runs, found = tx.workflows.steps(workflow.id), []
    for name, step in target.in_order() if isinstance(target, Workflow) else ():
        hidden = step.job == MASK
        run = None if hidden else runs.get(name)
        items = counts(tx, run.id, run.item_count) if run else None
        origin = tx.workflows.origin(run.id) if run and run.kept else None
        ended_badly = run and run.status.final and run.status not in SUCCEEDED
        failed = tx.executions.get(run.id) if run and ended_badly else None
        kept_from, reason = origin.rerun_of if origin else None, failed.reason if failed else None
        found.append(StepProgress(name, step, run, hidden, items, kept_from, reason))
    return found


def as_seen_by(tx: Tx, asker: Staff, execution: Execution) -> Execution:
    """Mask the name of a step's workflow wherever it is an actor, if it is outside the grant."""
    if asker.grant is None or not execution.actor.startswith(WORKFLOW):
        return execution
    job = tx.jobs.get(asker.tenant, execution.actor.removeprefix(WORKFLOW))
    if job is not None and covers(asker, job.name, job.rules.group):
        return execution
    events = tuple(
        replace(each, actor=WORKFLOW + MASK) if (each.actor or "").startswith(WORKFLOW) else each
        for each in execution.events
    )
    return replace(execution, actor=WORKFLOW + MASK, events=events)


def outermost(tx: Tx, asker: Staff, step: ExecutionSummary) -> ExecutionSummary | None:
    """Return the outermost workflow around *step* that the asker may see."""
    found, level = None, step
    while level.parent_id and (parent := tx.executions.summary(level.parent_id)):
        level = parent
        if covers(asker, level.job_name, level.job_group):
            found = level
    return found


def counts(tx: Tx, execution_id: str, item_count: int | None) -> Counts | None:
    return None if item_count is None else Counts.of(item_count, tx.items.counts(execution_id))
