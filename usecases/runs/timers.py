"""Ending timed waits: delayed starts, retry delays, approval expiry and workflow timeouts."""

from oncegate.domain.instants import seconds_until
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import waiting
from oncegate.usecases.runs import lifecycle

BATCH = 100


def seconds_until_due(tx: Tx) -> float | None:
    """Return the seconds until the earliest timed wait ends, or None if there is none."""
    return seconds_until(tx.queue.next_due_at(), tx.now)


def release_due(tx: Tx, *, wait: bool = True) -> int:
    """End one batch of the waits whose time has come, and return how many there were.

    Without *wait*, the waits of a tenant whose lock is taken are left to the scheduler.
    """
    due = tx.queue.take_due(BATCH)
    tenants = {each.tenant for each in due if each.needs_tenant_lock}
    busy = frozenset[str]() if wait else tx.pools.try_locks(tenants)
    for tenant in sorted(tenants - busy):
        tx.pools.lock(tenant)
    due = [each for each in due if each.tenant not in busy]
    for seen in due:
        # Reload each execution, because advancing one in the batch may have ended another.
        execution = tx.executions.get(seen.id)
        if execution is not None and execution.waiting_for is seen.waiting_for:
            lifecycle.advance(tx, _after_its_time(tx, execution))
    return len(due)


def _after_its_time(tx: Tx, execution: Execution) -> Execution:
    match execution.waiting_for:
        case Wait.APPROVAL:
            reason = message("approval_expired", "No one approved it in time.")
            return execution.withdraw(reason, None, tx.now)
        case Wait.TIME | Wait.RETRY:
            job = tx.jobs.lock(execution.job_id)
            if job.pruned:
                return execution.withdraw(waiting.PRUNED, None, tx.now)
            if execution.waiting_for is Wait.RETRY:
                return waiting.for_claim(tx, job.rules, execution)
            return waiting.for_approval(tx, job.rules, execution)
        case Wait.STEPS:
            return execution.time_out(tx.now)
    raise ValueError(f"Waiting for {execution.waiting_for} does not end at a time.")
