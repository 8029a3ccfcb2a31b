"""Counting and cancelling all of a job's executions that wait."""

from collections.abc import Sequence

from oncegate.domain.authorization import Action
from oncegate.domain.executions import READY, Wait
from oncegate.domain.principals import Staff
from oncegate.ports.repositories.waiting_runs import WaitingRun
from oncegate.ports.store import Store, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases import executions, jobs
from oncegate.usecases.authorization import authorize

BATCH = 50
WAITS = (Wait.APPROVAL, Wait.TIME, Wait.OVERLAP, Wait.RETRY, Wait.POOL, *READY)
"""From the back of the line to its front."""


def count(tx: Tx, caller: Staff, name: str | int) -> int:
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    return tx.waiting_runs.count(jobs.find(tx, caller, name, pruned_too=True).id, WAITS)


def cancel(store: Store, caller: Staff, name: str | int) -> int:
    """Cancel them in batches, and return how many there were. What runs is left alone.

    It works from the back of the line, so that no cancel lets another of them go ahead.
    """
    cancelled = 0
    for wait in WAITS:
        before = None
        while batch := store.read(_newest, caller, name, wait, before):
            cancelled += store.write(_cancel, caller, batch)
            before = batch[-1].position
    return cancelled


def _newest(
    tx: Tx, caller: Staff, name: str | int, wait: Wait, before: int | None
) -> Sequence[WaitingRun]:
    caller = authorize(tx, caller, Action.CANCEL_EXECUTIONS)
    job = jobs.find(tx, caller, name, pruned_too=True)
    return tx.waiting_runs.newest(job.id, wait, before, BATCH)


@uses_reserve
def _cancel(tx: Tx, caller: Staff, batch: Sequence[WaitingRun]) -> int:
    tx.pools.lock(caller.tenant)
    tx.jobs.lock_only(batch[0].job_id)
    cancelled = 0
    for each in batch:
        execution = tx.executions.lock(each.execution_id)
        if execution is not None and execution.waiting_for in WAITS:  # It may have been claimed.
            executions.cancel(tx, caller, execution.id)
            cancelled += 1
    return cancelled
