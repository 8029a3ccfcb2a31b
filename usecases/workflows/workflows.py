"""Advancing workflows, in the same commit as the change that lets them advance.

A step starts through `admission` and ends through `completion` like any execution. Both return the
affected workflows, and `move_on` works through them in a loop, so that no chain of steps or nested
workflows deepens the stack. The tenant's lock serializes steps that end at the same time, and a
unique index on each workflow's step names also keeps a step from starting twice.

All of this work is charged to `tx.budget`. Once that is spent, a workflow is deferred, and a worker
continues it in `resume`.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from operator import attrgetter

from oncegate.domain.errors import Damaged, InvalidParams, PepperMissing
from oncegate.domain.jobs.jobs import DAMAGED, Job
from oncegate.domain.jobs.params import PatternCheck, Unmatched, require_matched, resolve
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.messages import message
from oncegate.domain.runs import secret_params
from oncegate.domain.runs.causes import Cause, Parent, Start
from oncegate.domain.runs.executions import Execution, Outcome, Status, Wait
from oncegate.domain.values import replace
from oncegate.domain.workflows import workflows
from oncegate.domain.workflows.budget import PER_COMMIT
from oncegate.domain.workflows.workflows import Fate, StepRun
from oncegate.ports.patterns import Patterns
from oncegate.ports.store import Store, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, execution_secrets
from oncegate.usecases.workflows import matching, plans

RESUMED_PER_TURN = 20
MATCHED_PER_TURN = 10
"""How many of one tenant's steps are matched against patterns before the next tenant's turn."""

Verdicts = Mapping[str, str | None]
"""The result of pattern matching for each step: the error message, or None if its values passed."""

_NOT_NEEDED = message("step_not_needed", "Its 'when' was not met.")


def move_on(tx: Tx, workflow_ids: Iterable[str]) -> None:
    agenda = deque(dict.fromkeys(workflow_ids))
    while agenda:
        affected = _advance(tx, agenda.popleft(), {})
        agenda.extend(each for each in dict.fromkeys(affected) if each not in agenda)


def withdraw_if_stopping(tx: Tx, ready: Execution) -> bool:
    """Cancel a step that is about to be claimed, if its workflow has been told to stop.

    A large workflow takes several commits to stop, and none of its steps may start meanwhile.
    """
    if ready.parent_id is None or not tx.workflows.is_stopping(ready.parent_id):
        return False
    if workflow := completion.lock(tx, ready.parent_id):
        move_on(tx, completion.store(tx, ready.cancel(workflow.as_actor, tx.now)))
    return True


def deferred(tx: Tx) -> list[list[str]]:
    """Group the deferred workflows' ids by tenant, and by whether they are stopping."""
    turns = groupby(tx.workflows.deferred(RESUMED_PER_TURN), attrgetter("tenant", "cancelling"))
    return [[each.id for each in turn] for _, turn in turns]


def resume(store: Store, patterns: Patterns, *workflow_ids: str) -> None:
    """Advance one turn's workflows in one commit.

    Patterns are matched first, outside the write lock.
    """
    if store.read(lambda tx: tx.workflows.is_stopping(workflow_ids[0])):
        return store.write(_resume_stopping, workflow_ids)
    verdicts = {
        workflow_id: {step: _refusal(patterns, checks) for step, checks in steps.items()}
        for workflow_id, steps in store.read(_unmatched, workflow_ids).items()
    }
    return store.write(_resume, verdicts)


def _refusal(patterns: Patterns, checks: Sequence[PatternCheck]) -> str | None:
    try:
        matching.check(patterns, checks)
    except InvalidParams as refusal:
        return refusal.detail
    return None


@uses_reserve
def _resume_stopping(tx: Tx, workflow_ids: Sequence[str]) -> None:
    _resume(tx, {each: {} for each in workflow_ids})


def _resume(tx: Tx, verdicts: Mapping[str, Verdicts]) -> None:
    # Take a full budget, or other writes in the same commit could starve the workflow for ever.
    tx.budget.renew()
    for workflow_id, its_verdicts in verdicts.items():
        if not tx.budget.is_spent and completion.lock(tx, workflow_id):
            tx.workflows.undefer(workflow_id)
            move_on(tx, _advance(tx, workflow_id, its_verdicts))


def _advance(tx: Tx, workflow_id: str, verdicts: Verdicts) -> list[str]:
    """Advance one workflow, or defer it. Returns the ids of the workflows that this affects."""
    workflow = completion.lock(tx, workflow_id)
    if workflow is None or workflow.waiting_for is not Wait.STEPS:
        return []
    if tx.budget.is_spent:
        tx.workflows.defer(workflow_id)
        return []
    if not workflow.cancelling and tx.workflows.is_deferred(workflow_id):
        # A worker advances it later, so that ending each of its steps stays cheap.
        return []
    if workflow.parent_id and not workflow.cancelling and tx.workflows.is_stopping(workflow_id):
        return []  # The outer workflow has yet to cancel this one, which must start nothing more.
    runs = tx.workflows.steps(workflow_id)
    if workflow.cancelling:
        affected = _stop(tx, workflow, runs)
    else:
        affected = _start_due_steps(tx, workflow, runs, verdicts)
    tx.budget.spend(rows_read=len(runs))
    return affected


def _unmatched(tx: Tx, workflow_ids: Sequence[str]) -> dict[str, dict[str, Sequence[PatternCheck]]]:
    """Collect the pattern checks of the workflows' due steps, for as many steps as one commit
    starts.

    A step's definition is pinned and its values are final, so these checks cannot go stale.
    """
    found: dict[str, dict[str, Sequence[PatternCheck]]] = {}
    steps_left, matches_left = PER_COMMIT, MATCHED_PER_TURN
    for workflow_id in workflow_ids:
        found[workflow_id] = {}
        workflow = tx.executions.get(workflow_id)
        if workflow is None or workflow.waiting_for is not Wait.STEPS:
            continue
        with suppress(Damaged, PepperMissing):
            target, runs = _target(tx, workflow), tx.workflows.steps(workflow.id)
            for name, fate in workflows.fates(target, runs).items():
                if fate is not Fate.DUE:
                    continue
                job = _pinned_job(tx, workflow, target.steps[name].job)
                try:
                    _values(tx, workflow, target, name, job, runs, {})
                except Unmatched as unmatched:
                    found[workflow_id][name] = unmatched.checks
                    matches_left -= 1
                except (InvalidParams, Damaged):
                    pass  # Starting the step raises the same error, and records it then.
                steps_left -= 1
                if not (steps_left and matches_left):
                    return found
    return found


def _start_due_steps(
    tx: Tx, workflow: Execution, runs: Mapping[str, StepRun], verdicts: Verdicts
) -> list[str]:
    """Start or skip due steps within the budget, or end the workflow once all have ended."""
    try:
        target = _target(tx, workflow)
        if len(runs) == len(target.steps) and not all(run.status.final for run in runs.values()):
            # Every step has started, so skip computing their states, which is slow for a wide
            # workflow.
            return []
        fates = workflows.fates(target, runs)
        due = [
            name
            for name, fate in fates.items()
            if fate in (Fate.DUE, Fate.NOT_NEEDED) and name not in runs
        ]
        jobs = {
            name: _pinned_job(tx, workflow, target.steps[name].job)
            for name in due[: tx.budget.left]
        }
    except PepperMissing:  # Another node may have the pepper.
        tx.workflows.defer(workflow.id)
        return []
    except Damaged:
        return _end_after_steps(tx, workflow, runs, Outcome(Status.FAILED, DAMAGED))
    affected, moved = [], 0
    for name, job in jobs.items():
        if tx.budget.is_spent:  # A nested workflow costs more than one step.
            break
        tx.budget.spend()
        wanted = _start_of(workflow, name)
        try:
            if fates[name] is Fate.NOT_NEEDED:
                wanted = replace(wanted, skip=_NOT_NEEDED)
            else:
                params, secret = _values(tx, workflow, target, name, job, runs, verdicts)
                wanted = replace(wanted, params=params, secret_params=secret)
        except InvalidParams as refusal:
            wanted = replace(wanted, fail=refusal.detail)
        except Damaged:
            wanted = replace(wanted, fail=secret_params.DAMAGED)
        except (Unmatched, PepperMissing):
            continue
        affected += plans.admit(tx, job, wanted)[1]
        moved += 1
    if moved < len(due):
        tx.workflows.defer(workflow.id)
    elif outcome := workflows.outcome(fates):
        affected += completion.store(tx, workflow.conclude(outcome, tx.now))
    return affected


def _stop(tx: Tx, workflow: Execution, runs: Mapping[str, StepRun]) -> list[str]:
    """Cancel the unfinished steps, running ones first, and end the workflow once all have ended."""
    affected = []
    under_way = (run for run in runs.values() if not run.status.final)
    for run in sorted(under_way, key=lambda run: run.status is not Status.RUNNING):
        if tx.budget.is_spent:
            tx.workflows.defer(workflow.id)
            break
        # Reload each step, because ending one may have released or ended another.
        step = tx.executions.lock(run.id)
        if step is not None and not (step.status.final or step.cancelling):
            tx.budget.spend()
            affected += completion.store(tx, step.cancel(workflow.as_actor, tx.now))
    return affected + _end_after_steps(tx, workflow, runs, workflow.interruption)


def _end_after_steps(
    tx: Tx, workflow: Execution, runs: Mapping[str, StepRun], outcome: Outcome
) -> list[str]:
    if not all(run.status.final for run in runs.values()):
        return []
    return completion.store(tx, workflow.conclude(outcome, tx.now))


def _start_of(workflow: Execution, step: str) -> Start:
    assert workflow.plan is not None  # noqa: S101
    return Start(
        Cause.STEP,
        workflow.as_actor,
        slot=workflow.scheduled_for,
        askers=workflow.askers,
        parent=Parent(workflow.id, step, workflow.trigger_type, workflow.plan.revisions),
        rerun_of=workflow.plan.resumed.get(step),
        resumes=workflow.plan.resumed.get(step),
    )


def _values(
    tx: Tx,
    workflow: Execution,
    target: Workflow,
    name: str,
    job: Job,
    runs: Mapping[str, StepRun],
    verdicts: Verdicts,
) -> tuple[Mapping[str, object], frozenset[str]]:
    """Return a step's parameter values, and the names of those that are secret.

    Raises `InvalidParams` if the step cannot start, or `Unmatched` if patterns must be matched
    first.
    """

    @cache
    def shown_result_of(step: str) -> str | None:
        earlier = tx.executions.get(runs[step].id) if step in runs else None
        return earlier.result if earlier else None

    def result_of(step: str) -> str | None:
        shown = shown_result_of(step)
        return shown and (tx.secrets.result(runs[step].id) or shown)

    if job.pruned:
        raise InvalidParams(message("step_job_pruned", "Its job has been removed."))
    if not job.enabled:
        raise InvalidParams(message("step_job_disabled", "Its job is disabled."))
    params = {**workflow.params, **execution_secrets.params_of(tx, workflow)}
    given = workflows.values(target.steps[name], params, result_of)
    resolve(job.rules.params, given)
    if name not in verdicts:
        require_matched(job.rules.params, given, ())
    elif refusal := verdicts[name]:
        raise InvalidParams(refusal)
    return given, workflows.secrets_among(
        given, target.steps[name], workflow.params, shown_result_of
    )


def _target(tx: Tx, workflow: Execution) -> Workflow:
    target = tx.jobs.definition(workflow.revision).target
    assert isinstance(target, Workflow)  # noqa: S101
    return target


def _pinned_job(tx: Tx, workflow: Execution, name: str) -> Job:
    """The job with the definition that it had when the workflow was accepted."""
    job = tx.jobs.get(workflow.tenant, name)
    assert job is not None and workflow.plan is not None  # noqa: S101, PT018 (jobs are never deleted)
    revision = workflow.plan.revisions[name]
    definition = tx.jobs.definition(revision)
    return replace(job, revision=revision, rules=definition.rules, placement=definition.placement)
