"""Starting the steps of a workflow that are due, and ending it after the last."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from oncegate.domain.errors import Damaged, InvalidParams, PepperMissing
from oncegate.domain.jobs.jobs import DAMAGED, Job
from oncegate.domain.jobs.params import PatternCheck, Unmatched
from oncegate.domain.jobs.steps import Step, Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs import secret_params
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.values import replace
from oncegate.domain.workflows import fan_outs, workflows
from oncegate.domain.workflows.workflows import Affected, Fate, RunOf
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, execution_secrets
from oncegate.usecases.workflows import plans, starting
from oncegate.usecases.workflows.starting import Verdicts

_NOT_NEEDED = message("step_not_needed", "Its 'when' was not met.")


def advance(
    tx: Tx, workflow: Execution, ended: Collection[str | None], verdicts: Verdicts
) -> list[Affected]:
    """Start or skip due steps within the budget, or end the workflow once all have ended.

    *ended* names the steps that have just ended, and holds None if anything else has changed. Only
    their dependents are looked at, until no step is under way and the workflow may be over.
    """
    try:
        target = _target(tx, workflow)
        run_of: RunOf = cache(partial(tx.workflows.step, workflow.id))
        due, outcome = {}, None
        if None not in ended:
            due = workflows.due_after(target, filter(None, ended), run_of)
        if None in ended or not (due or has_open_children(tx, workflow)):
            runs = tx.workflows.steps(workflow.id)
            tx.budget.spend(0, rows_read=len(runs))
            fates = workflows.fates(target, runs)
            due, outcome, run_of = workflows.due(fates, runs), workflows.outcome(fates), runs.get
        jobs = {
            name: _job(tx, workflow, target, name) for name in list(due)[: max(tx.budget.left, 1)]
        }
    except PepperMissing:  # Another node may have the pepper.
        tx.workflows.defer(workflow.id)
        return []
    except Damaged:
        return end_after_children(tx, workflow, Outcome(Status.FAILED, DAMAGED))
    affected, moved = list[Affected](), 0
    for name, job in jobs.items():
        if moved and tx.budget.is_spent:  # A nested workflow costs more than one step.
            break
        tx.budget.spend()
        wanted = _start_of(workflow, name)
        try:
            if due[name] is Fate.NOT_NEEDED:
                wanted = replace(wanted, skip=_NOT_NEEDED)
            else:
                wanted = _with_values(tx, workflow, wanted, target.steps[name], job, run_of)
                starting.check_values(job, wanted, name, verdicts)
        except InvalidParams as refusal:
            wanted = replace(_start_of(workflow, name), fail=refusal.detail)
        except Damaged:
            wanted = replace(wanted, fail=secret_params.DAMAGED)
        except (Unmatched, PepperMissing):
            continue
        affected += plans.admit(tx, job, wanted)[1]
        moved += 1
    if moved < len(due):
        tx.workflows.defer(workflow.id)
    elif outcome:
        affected += completion.store(tx, workflow.conclude(outcome, tx.now))
    return affected


def pattern_checks(tx: Tx, workflow: Execution) -> Iterator[tuple[str, Sequence[PatternCheck]]]:
    """Yield the checks that each due step needs, which may be none.

    A step's definition is pinned and its values are final, so these checks cannot go stale.
    """
    target, runs = _target(tx, workflow), tx.workflows.steps(workflow.id)
    for name, fate in workflows.fates(target, runs).items():
        if fate is not Fate.DUE:
            continue
        job, step = _job(tx, workflow, target, name), target.steps[name]
        checks: Sequence[PatternCheck] = ()
        # Starting the step raises the same errors, and records them then.
        with suppress(InvalidParams, Damaged):
            try:
                wanted = _with_values(tx, workflow, _start_of(workflow, name), step, job, runs.get)
                starting.check_values(job, wanted, name, {})
            except Unmatched as unmatched:
                checks = unmatched.checks
        yield name, checks


def has_open_children(tx: Tx, parent: Execution) -> bool:
    return tx.workflows.has_child(parent.id, fan_outs.OPEN)


def end_after_children(tx: Tx, parent: Execution, outcome: Outcome) -> list[Affected]:
    if has_open_children(tx, parent):
        return []
    return completion.store(tx, parent.conclude(outcome, tx.now))


def _start_of(workflow: Execution, step: str) -> Start:
    assert workflow.plan is not None  # noqa: S101
    place = starting.place(workflow, step=step)
    return starting.child_of(workflow, place, workflow.plan.resumed.get(step))


def _with_values(
    tx: Tx, workflow: Execution, wanted: Start, step: Step, job: Job, run_of: RunOf
) -> Start:
    """Add the step's parameter values and its list. Raises `InvalidParams` if it cannot start."""
    if obstacle := starting.obstacle(job):
        raise InvalidParams(obstacle)
    shown: dict[str, str | None] = {}
    whole: dict[str, str | None] = {}
    for name in step.steps_read:
        earlier = tx.executions.get(run.id) if (run := run_of(name)) else None
        shown[name] = earlier.result if earlier else None
        whole[name] = (tx.secrets.result(earlier.id) or earlier.result) if earlier else None
    params: Mapping[str, object] = {**workflow.params, **execution_secrets.params_of(tx, workflow)}
    values = workflows.StepValues.of(step, params, whole, workflow.params, shown)
    given = values.params()
    wanted = replace(wanted, params=given, secret_params=values.secrets_among(given))
    if step.for_each is None:
        return wanted
    return replace(wanted, fan_out=values.fan_out(workflow.secret_params), items=values.items())


def _target(tx: Tx, workflow: Execution) -> Workflow:
    target = tx.jobs.definition(workflow.revision).target
    assert isinstance(target, Workflow)  # noqa: S101
    return target


def _job(tx: Tx, workflow: Execution, target: Workflow, step: str) -> Job:
    """The step's job, with the definition that it had when the workflow was accepted."""
    assert workflow.plan is not None  # noqa: S101
    revision = workflow.plan.revisions[target.steps[step].job]
    # The revision finds the job even if it has been renamed, or another job has taken its name.
    job = tx.jobs.get(workflow.tenant, tx.job_names.job_of(revision))
    assert job is not None  # noqa: S101 (jobs are never deleted)
    return starting.at_revision(tx, job, revision)
