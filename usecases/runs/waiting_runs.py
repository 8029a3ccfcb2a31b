"""Counting and cancelling all of a job's executions that wait.

A workflow counts as waiting until one of its steps, at any level, has had an attempt.
"""

from collections.abc import Iterator, Sequence

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.domain.runs.executions import READY, Execution, Status, Wait
from oncegate.domain.workflows import fan_outs
from oncegate.ports.repositories.runs import WaitingRun
from oncegate.ports.store import Store, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.runs import executions

BATCH = 50
WORKFLOW_BATCH = 5
"""Workflows are cancelled in smaller batches, because each also cancels all of its steps."""
WAITS = (Wait.APPROVAL, Wait.TIME, Wait.PAUSE, Wait.OVERLAP, Wait.RETRY, Wait.STEPS, *READY)
"""The kinds of wait, from the furthest from running to the nearest."""


def count(tx: Tx, caller: Staff, name: str | int) -> int:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    return tx.waiting_runs.count(granted_jobs.find(tx, caller, name, pruned_too=True).id)


def cancel(store: Store, caller: Staff, name: str | int) -> int:
    """Cancel a job's waiting executions in batches, and return their count. Running ones are left.

    It works from the back of the queue, so that cancelling one never releases another.
    """
    cancelled = 0
    for wait in WAITS:
        before = None
        while batch := store.read(_newest, caller, name, wait, before):
            cancelled += store.write(_cancel, caller, batch)
            before = batch[-1].position
    return cancelled


def still_waits(tx: Tx, execution: Execution) -> bool:
    """Whether the execution is still waiting.

    For a workflow this locks its steps, so none can start.
    """
    if execution.waiting_for is not Wait.STEPS:
        return execution.waiting_for in WAITS
    begun = (each.attempt and not each.is_workflow for each in steps_within(tx, execution))
    return not (execution.cancelling or any(begun))


def steps_within(tx: Tx, workflow: Execution) -> Iterator[Execution]:
    """Lock the steps of *workflow* and of its nested workflows, each workflow before its steps."""
    if workflow.is_workflow:
        for step in tx.executions.lock_all(_child_ids(tx, workflow)):
            yield step
            yield from steps_within(tx, step)


def _child_ids(tx: Tx, workflow: Execution) -> Sequence[str]:
    """All steps. Of a fan-out's many items that have ended, one shows that it has begun."""
    if workflow.fan_out is None:
        return [run.id for run in tx.workflows.steps(workflow.id).values()]
    under_way = tx.workflows.children(workflow.id, fan_outs.OPEN, workflow.fan_out.max_parallel)
    return [*under_way, *tx.workflows.children(workflow.id, (Status.SUCCESS, *fan_outs.FAILED), 1)]


def _newest(
    tx: Tx, caller: Staff, name: str | int, wait: Wait, before: int | None
) -> Sequence[WaitingRun]:
    caller = authorize(tx, caller, Action.CANCEL_EXECUTIONS)
    job = granted_jobs.find(tx, caller, name, pruned_too=True)
    return tx.waiting_runs.newest(
        job.id, wait, before, WORKFLOW_BATCH if wait is Wait.STEPS else BATCH
    )


@uses_reserve
def _cancel(tx: Tx, caller: Staff, batch: Sequence[WaitingRun]) -> int:
    tx.pools.lock(caller.tenant)
    tx.jobs.lock_only(batch[0].job_id)
    cancelled = 0
    for each in batch:
        execution = tx.executions.lock(each.execution_id)
        # The execution may have been claimed since the batch was read.
        if execution is not None and still_waits(tx, execution):
            executions.cancel(tx, caller, execution.id)
            cancelled += 1
    return cancelled
