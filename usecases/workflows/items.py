"""Starting the items of a fan-out in the order of its list, and ending it after the last.

The items that have an execution are always the first of the list, so the next one follows from the
highest stored index. The cost of an item does not depend on the length of the list.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from oncegate.domain.errors import Conflict, Damaged, InvalidParams, PepperMissing
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import PatternCheck, Unmatched
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.runs.items import FanOut, Item
from oncegate.domain.values import replace
from oncegate.domain.workflows import fan_outs
from oncegate.domain.workflows.fan_outs import Counts
from oncegate.domain.workflows.resumes import AlreadyResumed
from oncegate.domain.workflows.workflows import Affected, StepRun
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, execution_secrets, waiting
from oncegate.usecases.workflows import (
    each_worker,
    item_lists,
    kept,
    plans,
    resumes,
    starting,
    steps,
)
from oncegate.usecases.workflows.starting import Verdicts


def advance(tx: Tx, parent: Execution, verdicts: Verdicts) -> list[Affected]:
    """Start as many items as `max_parallel` and the budget allow, or end the fan-out."""
    try:
        if parent.item_count is None:
            parent = _with_workers(tx, parent)
        # The fan-out's due time is empty at first, and again once that time has come.
        is_check_due = _rules(parent).labels and parent.due_at is None
        if is_check_due and (failed := each_worker.fail_stranded(tx, parent)):
            return failed
        if is_halted(tx, parent):
            _withdraw_unstarted(tx, parent)
            return _end_if_over(tx, parent)
        if (first := tx.items.next_index(parent.id)) == parent.item_count:
            return _end_if_over(tx, parent)
        job = _job(tx, parent)
        if obstacle := starting.obstacle(job):
            return _end_if_over(tx, parent, obstacle)
        return _start_from(tx, parent, job, first, verdicts)
    except PepperMissing:  # Another node may have the pepper.
        tx.workflows.defer(parent.id)
        return []
    except (Conflict, Damaged, InvalidParams) as error:
        return steps.end_after_children(tx, parent, Outcome(Status.FAILED, error.detail))


def is_halted(tx: Tx, parent: Execution) -> bool:
    """Whether `fail_fast` forbids the start of any more items."""
    return _rules(parent).fail_fast and tx.workflows.has_child(parent.id, fan_outs.UNSUCCESSFUL)


def is_barred(tx: Tx, ready: Execution) -> bool:
    """Whether *ready* is an item that has not started, and that `fail_fast` keeps from starting."""
    if ready.item is None or ready.parent_id is None or not ready.is_unstarted:
        return False
    parent = tx.executions.get(ready.parent_id)
    return parent is not None and is_halted(tx, parent)


def pattern_checks(tx: Tx, parent: Execution) -> Iterator[tuple[int, Sequence[PatternCheck]]]:
    """Yield the checks that each of the next items needs, which may be none."""
    job, first = _job(tx, parent), tx.items.next_index(parent.id)
    if all(param.pattern is None for param in job.rules.params):
        return
    indexes = range(first, min(first + _room(tx, parent), parent.item_count or 0))
    for index, item in zip(indexes, tx.secrets.items(parent.id, indexes), strict=True):
        checks: Sequence[PatternCheck] = ()
        with suppress(InvalidParams):  # Starting the item raises the same error, and records it.
            try:
                wanted = _with_values(tx, parent, _start_of(parent, index, None), item)
                starting.check_values(job, wanted, index, {})
            except Unmatched as unmatched:
                checks = unmatched.checks
        yield index, checks


def _with_workers(tx: Tx, parent: Execution) -> Execution:
    """Store the list of `runs_on_each`: the workers that are enrolled when the fan-out begins."""
    workers = each_worker.matching(tx, parent.tenant, _rules(parent).labels)
    item_lists.reserve(tx, parent.parent_id, len(workers))
    return item_lists.store(tx, parent, workers)


def _start_from(
    tx: Tx, parent: Execution, job: Job, first: int, verdicts: Verdicts
) -> list[Affected]:
    affected, room = list[Affected](), _room(tx, parent)
    earlier_runs = list(item_lists.earlier_runs(tx, parent))
    indexes = range(first, min(first + max(tx.budget.left, 1), parent.item_count or 0))
    # Only a resume passes over items, and so can need more of the list than there is room for.
    items = tx.secrets.items(parent.id, indexes if earlier_runs else indexes[:room])
    for index, item in zip(indexes, items, strict=False):
        if index > first and tx.budget.is_spent:
            break
        try:
            earlier = _earlier_try(tx, earlier_runs, index)
            if earlier and earlier.status in fan_outs.SUCCEEDED:
                kept.store(tx, parent, starting.place(parent, item=index), earlier.id)
                continue
            if room <= 0:
                return affected
            wanted = _checked(tx, parent, job, _start_of(parent, index, earlier), item, verdicts)
        except Unmatched:
            break
        except AlreadyResumed as busy:
            wanted = _start_of(parent, index, _stored_try(tx, earlier_runs, index))
            wanted = replace(wanted, fail=busy.detail)
        if _rules(parent).labels:
            wanted = each_worker.bound(tx, job, wanted, item)
        tx.budget.spend()
        execution, more = plans.admit(tx, job, wanted)
        affected += more
        if execution.status.final and _rules(parent).fail_fast:
            return affected
        room -= not execution.status.final
    if room > 0 and tx.items.next_index(parent.id) == parent.item_count:
        affected += _end_if_over(tx, parent)  # If every item was kept, no item's end follows.
    elif room > 0:
        tx.workflows.defer(parent.id)
    return affected


def _checked(
    tx: Tx, parent: Execution, job: Job, wanted: Start, item: Item, verdicts: Verdicts
) -> Start:
    assert wanted.parent is not None and wanted.parent.item is not None  # noqa: S101, PT018
    try:
        given = _with_values(tx, parent, wanted, item)
        starting.check_values(job, given, wanted.parent.item, verdicts)
    except InvalidParams as refusal:
        return replace(wanted, fail=refusal.detail)
    return given


def _with_values(tx: Tx, parent: Execution, wanted: Start, item: Item) -> Start:
    own, secret = fan_outs.values(_rules(parent), item)
    params = {**parent.params, **execution_secrets.params_of(tx, parent), **own}
    return replace(wanted, params=params, secret_params=parent.secret_params | secret)


def _start_of(parent: Execution, index: int, earlier: StepRun | None) -> Start:
    return starting.child_of(
        parent, starting.place(parent, item=index), earlier.id if earlier else None
    )


def _earlier_try(tx: Tx, earlier_runs: Sequence[Execution], index: int) -> StepRun | None:
    """The item's success in the runs that are resumed or in a rerun, or else its latest failure."""
    run = _stored_try(tx, earlier_runs, index)
    return run if run is None or run.status in fan_outs.SUCCEEDED else resumes.best_try(tx, run)


def _stored_try(tx: Tx, earlier_runs: Sequence[Execution], index: int) -> StepRun | None:
    for earlier in earlier_runs:
        if (item_id := tx.items.at(earlier.id, index)) and (item := tx.executions.summary(item_id)):
            return resumes.step_run(item)
    return None


def _withdraw_unstarted(tx: Tx, parent: Execution) -> None:
    """Cancel the items that have had no attempt. Those that wait for a retry go on."""
    ids = tx.workflows.unstarted_children(parent.id, most := max(tx.budget.left, 1))
    tx.budget.spend(len(ids))
    if len(ids) == most:
        tx.workflows.defer(parent.id)
    unstarted = (each for each in tx.executions.lock_all(ids) if each.is_unstarted)
    completion.store(tx, *(each.withdraw(fan_outs.NOT_STARTED, None, tx.now) for each in unstarted))


def _end_if_over(tx: Tx, parent: Execution, obstacle: str | None = None) -> list[Affected]:
    if steps.has_open_children(tx, parent):
        return []
    found = Counts.of(parent.item_count or 0, tx.items.counts(parent.id))
    tx.budget.spend(rows_read=found.ended)
    outcome = Outcome(Status.FAILED, obstacle) if obstacle else found.outcome
    outcome = _with_result(tx, parent, outcome)
    ended = parent.conclude(outcome, tx.now)
    execution_secrets.keep_result(tx, ended, outcome)
    return completion.store(tx, ended)


def _with_result(tx: Tx, parent: Execution, outcome: Outcome) -> Outcome:
    shown, whole, size = list[str | None](), list[str | None](), 0
    for each in tx.items.results(parent.id):
        shown.append(each.result)
        whole.append(tx.secrets.result(each.id) if each.is_masked else each.result)
        size += len((each.result or "").encode())
        if size > fan_outs.MAX_RESULT_BYTES:
            return replace(outcome, reason=outcome.reason or fan_outs.RESULT_TOO_LARGE)
    total = parent.item_count or 0
    unmasked = None if whole == shown else fan_outs.result(whole, total)
    return replace(outcome, result=fan_outs.result(shown, total), whole_result=unmasked)


def _room(tx: Tx, parent: Execution) -> int:
    """How many more items may be under way."""
    return max(_rules(parent).max_parallel - tx.workflows.count_open(parent.id), 0)


def _job(tx: Tx, parent: Execution) -> Job:
    return starting.at_revision(tx, waiting.present_job(tx, parent), parent.revision)


def _rules(parent: Execution) -> FanOut:
    assert parent.fan_out is not None  # noqa: S101
    return parent.fan_out
