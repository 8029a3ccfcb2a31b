"""Advancing workflows and fan-outs, in the same commit as the change that lets them advance.

A step or an item starts through `admission` and ends through `completion` like any execution. Both
return the affected workflows, and `move_on` works through them in a loop, so that no chain of steps
or nested workflows deepens the stack. The tenant's lock serializes steps that end at the same time,
and unique indexes on step names and item indexes also keep each from starting twice.

All of this work is charged to `tx.budget`. Once that is spent, a workflow is deferred, and a worker
continues it in `resume`.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from oncegate.domain.errors import Damaged, InvalidParams, PepperMissing
from oncegate.domain.jobs.params import PatternCheck
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.workflows import fan_outs
from oncegate.domain.workflows.budget import PER_COMMIT
from oncegate.domain.workflows.workflows import Affected
from oncegate.ports.patterns import Patterns
from oncegate.ports.store import Store, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion
from oncegate.usecases.workflows import items, matching, steps
from oncegate.usecases.workflows.starting import Verdicts

RESUMED_PER_TURN = 20
MATCHED_PER_TURN = 10
"""How many of one tenant's steps are matched against patterns before the next tenant's turn."""


def move_on(tx: Tx, affected: Iterable[Affected]) -> None:
    agenda: dict[str, list[str | None]] = {}
    while True:
        for each in affected:
            agenda.setdefault(each.id, []).append(each.step)
        if not agenda:
            return
        workflow_id = next(iter(agenda))
        affected = _advance(tx, workflow_id, agenda.pop(workflow_id), {})


def withdraw_if_stopping(tx: Tx, ready: Execution) -> bool:
    """Cancel a step or an item that is about to be claimed, if its parent may start no more.

    A large workflow takes several commits to stop, and none of its steps may start meanwhile.
    """
    if ready.parent_id is None:
        return False
    if tx.workflows.is_stopping(ready.parent_id):
        if workflow := completion.lock(tx, ready.parent_id):
            move_on(tx, completion.store(tx, ready.cancel(workflow.as_actor, tx.now)))
        return True
    if not items.is_barred(tx, ready):
        return False
    completion.lock(tx, ready.parent_id)
    move_on(tx, completion.store(tx, ready.withdraw(fan_outs.NOT_STARTED, None, tx.now)))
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
        workflow_id: {key: _refusal(patterns, checks) for key, checks in due.items()}
        for workflow_id, due in store.read(_unmatched, workflow_ids).items()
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
            move_on(tx, _advance(tx, workflow_id, [None], its_verdicts))


def _advance(
    tx: Tx, workflow_id: str, ended: Sequence[str | None], verdicts: Verdicts
) -> list[Affected]:
    """Advance one workflow, or defer it. Returns the workflows that this affects."""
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
    if workflow.cancelling:
        affected = _stop(tx, workflow)
    elif workflow.fan_out is not None:
        affected = items.advance(tx, workflow, verdicts)
    else:
        affected = steps.advance(tx, workflow, ended, verdicts)
    tx.budget.spend()
    return affected


def _unmatched(
    tx: Tx, workflow_ids: Sequence[str]
) -> dict[str, dict[str | int, Sequence[PatternCheck]]]:
    """Collect the pattern checks of what is due, for as many steps as one commit starts."""
    found: dict[str, dict[str | int, Sequence[PatternCheck]]] = {}
    steps_left, matches_left = PER_COMMIT, MATCHED_PER_TURN
    for workflow_id in workflow_ids:
        found[workflow_id] = {}
        workflow = tx.executions.get(workflow_id)
        if workflow is None or workflow.waiting_for is not Wait.STEPS:
            continue
        due = (items.pattern_checks if workflow.fan_out else steps.pattern_checks)(tx, workflow)
        with suppress(Damaged, PepperMissing):
            for key, checks in due:
                if checks:
                    found[workflow_id][key] = checks
                    matches_left -= 1
                steps_left -= 1
                if not (steps_left and matches_left):
                    return found
    return found


def _stop(tx: Tx, workflow: Execution) -> list[Affected]:
    """Cancel the unfinished children, running ones first, and end once all have ended."""
    affected = []
    for child_id in tx.workflows.children_to_cancel(workflow.id, tx.budget.left + 1):
        if tx.budget.is_spent:
            tx.workflows.defer(workflow.id)
            break
        # Reload each child, because ending one may have released or ended another.
        child = tx.executions.lock(child_id)
        tx.budget.spend()
        if child is not None and not (child.status.final or child.cancelling):
            affected += completion.store(tx, child.cancel(workflow.as_actor, tx.now))
    return affected + steps.end_after_children(tx, workflow, workflow.interruption)
