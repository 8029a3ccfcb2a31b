"""Moving workflows on, in the commit that gives them a reason to move.

A step starts through `admission` and ends through `completion` like any execution. Both report the
workflows that this concerns, and `move_on` works through them in a loop, so no chain of steps,
levels or queued workflows deepens the stack. The tenant's lock puts two steps that end at once in
order, and the unique index on a workflow's step names is the second line of defence.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from oncegate.domain import workflows
from oncegate.domain.causes import Cause, Parent, Start
from oncegate.domain.errors import Damaged, InvalidParams, PepperMissing
from oncegate.domain.executions import Execution, Outcome, Status, Wait
from oncegate.domain.jobs import DAMAGED, Job
from oncegate.domain.messages import message
from oncegate.domain.params import PatternCheck, Unmatched, require_matched, resolve
from oncegate.domain.steps import Workflow
from oncegate.domain.workflows import Fate, StepRun
from oncegate.ports.patterns import Patterns
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import admission, completion, matching

BUDGET = 250
"""How many steps and workflows one commit moves before it leaves the rest to a worker."""
MATCHED_PER_TURN = 10
"""How many of one workflow's steps are matched against patterns before another has its turn."""

Verdicts = Mapping[str, str | None]
"""For each step whose values have been matched against their patterns, the refusal if any."""

_NOT_NEEDED = message("step_not_needed", "Its 'when' was not met.")


def move_on(tx: Tx, workflow_ids: Iterable[str], budget: int = BUDGET) -> None:
    agenda = deque(workflow_ids)
    while agenda:
        workflow = completion.lock(tx, workflow_id := agenda.popleft())
        if workflow is None or workflow.waiting_for is not Wait.STEPS:
            continue
        if workflow.cancelling:  # Stopping is never put off, or a nested step might still start.
            concerned, moved = _stop(tx, workflow), 0
        elif budget > 0:
            concerned, moved = _take_turn(tx, workflow, {})
        else:
            tx.workflows.defer(workflow_id)
            continue
        budget -= 1 + moved
        agenda.extend(each for each in dict.fromkeys(concerned) if each not in agenda)


def deferred(tx: Tx) -> Sequence[str]:
    return tx.workflows.deferred(20)


def resume(store: Store, patterns: Patterns, workflow_id: str) -> None:
    """Move on a workflow that a commit has left, first matching patterns outside the write lock."""
    verdicts: dict[str, str | None] = {}
    for step, checks in store.read(_unmatched, workflow_id).items():
        verdicts[step] = None
        try:
            matching.check(patterns, checks)
        except InvalidParams as refusal:
            verdicts[step] = refusal.detail
    store.write(_resume, workflow_id, verdicts)


def _resume(tx: Tx, workflow_id: str, verdicts: Verdicts) -> None:
    workflow = completion.lock(tx, workflow_id)
    if workflow is not None and workflow.waiting_for is Wait.STEPS:
        tx.workflows.undefer(workflow_id)
        if not workflow.cancelling:
            concerned, moved = _take_turn(tx, workflow, verdicts)
            move_on(tx, concerned, BUDGET - moved)


def _unmatched(tx: Tx, workflow_id: str) -> dict[str, Sequence[PatternCheck]]:
    """A step's definition is pinned and its values are final, so these checks cannot go stale."""
    found: dict[str, Sequence[PatternCheck]] = {}
    workflow = tx.executions.get(workflow_id)
    if workflow is None or workflow.waiting_for is not Wait.STEPS:
        return found
    with suppress(Damaged, PepperMissing):
        target, runs = _target(tx, workflow), tx.workflows.steps(workflow.id)
        for name, fate in workflows.fates(target, runs).items():
            if fate is Fate.DUE and len(found) < MATCHED_PER_TURN:
                job = _pinned_job(tx, workflow, target.steps[name].job)
                try:
                    _values(tx, workflow, target, name, job, runs, {})
                except Unmatched as unmatched:
                    found[name] = unmatched.checks
                except InvalidParams:
                    continue  # Starting it finds the same, and records it.
    return found


def _take_turn(tx: Tx, workflow: Execution, verdicts: Verdicts) -> tuple[list[str], int]:
    """Start or skip what is due, or end. Returns the workflows concerned, and the steps moved."""
    runs = tx.workflows.steps(workflow.id)
    try:
        target = _target(tx, workflow)
        fates = workflows.fates(target, runs)
        jobs = {
            name: _pinned_job(tx, workflow, target.steps[name].job)
            for name, fate in fates.items()
            if fate in (Fate.DUE, Fate.NOT_NEEDED) and name not in runs
        }
    except PepperMissing:  # Another node has it.
        tx.workflows.defer(workflow.id)
        return [], 0
    except Damaged:
        return _end_after_steps(tx, workflow, runs, Outcome(Status.FAILED, DAMAGED)), 0
    concerned, moved = [], 0
    for name, job in jobs.items():
        wanted = _start_of(workflow, name)
        try:
            if fates[name] is Fate.NOT_NEEDED:
                wanted = replace(wanted, skip=_NOT_NEEDED)
            else:
                params = _values(tx, workflow, target, name, job, runs, verdicts)
                wanted = replace(wanted, params=params)
        except InvalidParams as refusal:
            wanted = replace(wanted, fail=refusal.detail)
        except Unmatched:
            tx.workflows.defer(workflow.id)
            continue
        concerned += admission.enter(tx, job, wanted)[1]
        moved += 1
    if outcome := workflows.outcome(fates):
        concerned += completion.store(tx, workflow.conclude(outcome, tx.now))
    return concerned, moved


def _stop(tx: Tx, workflow: Execution) -> list[str]:
    """Cancel every step under way, and end once they all have."""
    runs, concerned = tx.workflows.steps(workflow.id), []
    for run in runs.values():
        # Each is read again, because ending one may have released or ended another.
        step = None if run.status.final else tx.executions.lock(run.id)
        if step is not None and not (step.status.final or step.cancelling):
            concerned += completion.store(tx, step.cancel(workflow.as_actor, tx.now))
    return concerned + _end_after_steps(tx, workflow, runs, workflow.interruption)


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
) -> Mapping[str, object]:
    """What a step starts with. Raises `InvalidParams` if it cannot start, or `Unmatched`."""

    def result_of(step: str) -> str | None:
        earlier = tx.executions.get(runs[step].id) if step in runs else None
        return earlier.result if earlier else None

    if job.pruned:
        raise InvalidParams(message("step_job_pruned", "Its job has been removed."))
    if not job.enabled:
        raise InvalidParams(message("step_job_disabled", "Its job is disabled."))
    given = workflows.values(target.steps[name], workflow.params, result_of)
    resolve(job.rules.params, given)
    if name not in verdicts:
        require_matched(job.rules.params, given, ())
    elif refusal := verdicts[name]:
        raise InvalidParams(refusal)
    return given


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
