"""Storing a change of an execution with all that follows from it, in the same commit.

Every execution ends in `on_finished`, whatever ends it.
"""

from oncegate.domain.causes import Cause
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.messages import message
from oncegate.domain.rules import Overlap
from oncegate.ports.transaction import Tx
from oncegate.usecases import deliveries, pools, waiting

MOST_SUPERSEDED = 100


def advance(tx: Tx, execution: Execution) -> None:
    tx.executions.save(execution)
    follow_up(tx, execution)


def follow_up(tx: Tx, execution: Execution) -> None:
    """Do what the state of *execution* calls for. It must just have been stored."""
    if execution.status.final:
        on_finished(tx, execution)
    elif execution.waiting_for is Wait.APPROVAL:
        deliveries.announce_approval(tx, execution)
    elif execution.waiting_for is Wait.OVERLAP and execution.cause is not Cause.BACKFILL:
        _supersede(tx, execution.job_id)
    # Unless it has yet to reach its pool, it may want a slot now, or have given one up.
    if execution.pool is not None and execution.waiting_for not in (Wait.APPROVAL, Wait.TIME):
        pools.fill(tx, execution.tenant, execution.pool)


def on_finished(tx: Tx, execution: Execution) -> None:
    """Announce the end, count it, and let the job's next queued execution go."""
    # Whatever the job's policy was when this one was accepted, another may be queuing right now.
    tx.jobs.lock_only(execution.job_id)
    deliveries.announce(tx, execution)
    tx.totals.add(execution)
    queued = tx.queue.first_queued(execution.job_id)
    if queued is not None and not tx.queue.busy(execution.job_id):
        following = tx.executions.lock(queued)
        if following is not None and following.queued:
            advance(tx, waiting.for_pool(tx, following))


def _supersede(tx: Tx, job_id: int) -> None:
    """Under `overlap = "latest"`, only the newest of those that never started is kept."""
    if tx.jobs.lock(job_id).rules.overlap is not Overlap.LATEST:
        return
    reason = message("superseded", "A newer execution took its place.")
    # Newest first, or skipping one would release the next, only for that to be skipped too.
    for execution_id in tx.queue.never_started(job_id, MOST_SUPERSEDED)[1:]:
        older = tx.executions.lock(execution_id)
        if older is not None and older.waiting_for is not None and older.attempt == 0:
            advance(tx, older.skip(reason, tx.now))
