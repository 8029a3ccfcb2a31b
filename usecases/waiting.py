"""What an execution waits for, in this order: approval, time, overlap, pool, worker.

Each function takes an execution that has passed the waits before it, and returns it with the next
wait that applies. The caller stores the result through `completion`.
"""

from oncegate.domain.causes import Cause
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.messages import message
from oncegate.domain.rules import Overlap, Rules
from oncegate.ports.transaction import Tx


def for_approval(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    """Every start passes here, so nothing that needs approval can run without it."""
    if rules.approval is not None and execution.lacks_approval(rules):
        return execution.wait(Wait.APPROVAL, tx.now, tx.now + rules.approval.expires)
    return for_time(tx, rules, execution)


def for_time(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    if execution.run_at is not None and execution.run_at > tx.now:
        return execution.wait(Wait.TIME, tx.now, execution.run_at)
    return for_overlap(tx, rules, execution)


def for_overlap(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    if rules.overlap is not Overlap.ALLOW:
        tx.jobs.lock_only(execution.job_id)
        if tx.queue.busy(execution.job_id):
            if rules.overlap is Overlap.SKIP and execution.cause is not Cause.BACKFILL:
                reason = message("overlap_skipped", "An earlier execution had not ended.")
                return execution.skip(reason, tx.now)
            return execution.wait(Wait.OVERLAP, tx.now)
    return for_pool(tx, execution)


def for_pool(tx: Tx, execution: Execution) -> Execution:
    """It always joins the pool's line. If a slot is free, `pools.fill` gives it in this commit."""
    if execution.pool is not None:
        return execution.wait(Wait.POOL, tx.now)
    # A claim notices an approval that was added meanwhile, but no one claims a workflow.
    job = tx.jobs.get(execution.tenant, execution.job_id) if execution.is_workflow else None
    if job is not None and execution.lacks_approval(job.rules):
        return for_approval(tx, job.rules, execution)
    return execution.release(tx.now)
