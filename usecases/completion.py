"""Storing a change of an execution with all that follows from it, in the same commit.

Every execution ends in `on_finished`, whatever ends it. The functions below `advance` return the
ids of the workflows that have a reason to move, and leave moving them to their caller.
"""

from oncegate.domain.causes import Cause
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.messages import message
from oncegate.domain.rules import Overlap
from oncegate.ports.transaction import Tx
from oncegate.usecases import deliveries, pools, waiting, workflows

MOST_SUPERSEDED = 100


def lock(tx: Tx, execution_id: str) -> Execution | None:
    """Lock an execution that may be about to end: its tenant first, as everyone else does."""
    seen = tx.executions.get(execution_id)
    if seen is not None and seen.needs_tenant_lock:
        tx.pools.lock(seen.tenant)
    return seen and tx.executions.lock(execution_id)


def advance(tx: Tx, execution: Execution) -> None:
    workflows.move_on(tx, store(tx, execution))


def store(tx: Tx, execution: Execution) -> list[str]:
    tx.executions.save(execution)
    return follow_up(tx, execution)


def follow_up(tx: Tx, execution: Execution) -> list[str]:
    """Do what the state of *execution* calls for. It must just have been stored."""
    concerned = []
    if execution.status.final:
        concerned = on_finished(tx, execution)
    elif execution.waiting_for is Wait.APPROVAL:
        deliveries.announce_approval(tx, execution)
    elif execution.waiting_for is Wait.OVERLAP and execution.cause is not Cause.BACKFILL:
        concerned = _supersede(tx, execution.job_id)
    elif execution.waiting_for is Wait.STEPS:
        concerned = [execution.id]
    # Unless it has yet to reach its pool, it may want a slot now, or have given one up.
    if execution.pool is not None and execution.waiting_for not in (Wait.APPROVAL, Wait.TIME):
        pools.fill(tx, execution.tenant, execution.pool)
    return concerned


def on_finished(tx: Tx, execution: Execution) -> list[str]:
    """Announce the end, count it, and let the job's next queued execution go."""
    # Whatever the job's policy was when this one was accepted, another may be queuing right now.
    tx.jobs.lock_only(execution.job_id)
    deliveries.announce(tx, execution)
    tx.totals.add(execution)
    concerned = [execution.parent_id] if execution.parent_id else []
    return concerned + release_queued(tx, execution.job_id)


def release_queued(tx: Tx, job_id: int) -> list[str]:
    """Let the job's next queued execution go, if no other is in its way. The job is locked."""
    queued = tx.queue.first_queued(job_id)
    if queued is not None and not tx.queue.busy(job_id):
        following = tx.executions.lock(queued)
        if following is not None and following.queued:
            return store(tx, waiting.for_pool(tx, following))
    return []


def _supersede(tx: Tx, job_id: int) -> list[str]:
    """Under `overlap = "latest"`, only the newest of those that never started is kept."""
    if tx.jobs.lock(job_id).rules.overlap is not Overlap.LATEST:
        return []
    reason, concerned = message("superseded", "A newer execution took its place."), []
    # Newest first, or skipping one would release the next, only for that to be skipped too.
    for execution_id in tx.queue.never_started(job_id, MOST_SUPERSEDED)[1:]:
        older = tx.executions.lock(execution_id)
        if older is not None and older.waiting_for is not None and older.attempt == 0:
            concerned += store(tx, older.skip(reason, tx.now))
    return concerned
