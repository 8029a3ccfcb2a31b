"""Storing a change of an execution with all that follows from it, in the same commit.

Every execution ends in `on_finished`, whatever ends it. The functions here return the ids of the
workflows that have a reason to move, and leave moving them to `transitions` or `workflows`.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from oncegate.domain.causes import Cause
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.messages import message
from oncegate.domain.rules import Overlap
from oncegate.ports.transaction import Tx
from oncegate.usecases import deliveries, pools, waiting

MOST_SUPERSEDED = 100


def lock(tx: Tx, execution_id: str) -> Execution | None:
    """Lock an execution that may be about to end: its tenant first, as everyone else does."""
    seen = tx.executions.get(execution_id)
    if seen is not None and seen.needs_tenant_lock:
        tx.pools.lock(seen.tenant)
    return seen and tx.executions.lock(execution_id)


def store(tx: Tx, *executions: Execution) -> list[str]:
    tx.executions.save(*executions)
    return follow_up(tx, *executions)


def follow_up(tx: Tx, *executions: Execution) -> list[str]:
    """Do what the states of *executions* call for. They must just have been stored."""
    concerned, job_of = [], attrgetter("job_id")
    # An end locks its job, so everyone goes through the jobs in the same order.
    ended = sorted((each for each in executions if each.status.final), key=job_of)
    for job_id, of_job in groupby(ended, job_of):
        concerned += on_finished(tx, job_id, list(of_job))
    changed = Counter[tuple[str, str]]()
    for execution in executions:
        if execution.waiting_for is Wait.APPROVAL:
            deliveries.announce_approval(tx, execution)
        elif execution.waiting_for is Wait.OVERLAP and execution.cause is not Cause.BACKFILL:
            concerned += _supersede(tx, execution.job_id)
        elif execution.waiting_for is Wait.STEPS:
            concerned.append(execution.id)
        # Unless it has yet to reach its pool, it may want a slot now, or have given one up.
        if execution.pool is not None and execution.waiting_for not in (Wait.APPROVAL, Wait.TIME):
            changed[execution.tenant, execution.pool] += 1
    for (tenant, pool), count in changed.items():
        while pools.fill(tx, tenant, pool) == pools.BATCH < count:
            count -= pools.BATCH
    return concerned


def on_finished(tx: Tx, job_id: int, ended: Sequence[Execution]) -> list[str]:
    """Announce the ends, count them, and let the job's next queued execution go."""
    # Whatever the job's policy was when these were accepted, another may be queuing right now.
    tx.jobs.lock_only(job_id)
    for execution in ended:
        deliveries.announce(tx, execution)
    tx.totals.add(*ended)
    concerned = [execution.parent_id for execution in ended if execution.parent_id]
    return concerned + release_queued(tx, job_id)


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
