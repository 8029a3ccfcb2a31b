"""Ending timed waits: delayed starts, retry delays, approval expiry and workflow timeouts."""

from datetime import timedelta

from oncegate.domain.instants import seconds_until
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import pausing, waiting
from oncegate.usecases.runs import lifecycle

BATCH = 100
RECHECK = timedelta(seconds=5)
"""The shortest time until the timeout of a workflow that a pause has held is checked again."""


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
            lifecycle.advance(tx, moved := _after_its_time(tx, execution))
            if moved.paused and moved.attempt:  # The retry no longer holds up its job's queue.
                lifecycle.release_queued(tx, moved.job_id)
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
            return _timed_out_unless_paused(tx, execution)
    raise ValueError(f"Waiting for {execution.waiting_for} does not end at a time.")


def _timed_out_unless_paused(tx: Tx, workflow: Execution) -> Execution:
    """Paused time does not count toward a workflow's timeout, so it moves the deadline."""
    began, timeout = workflow.waiting_since, workflow.plan and workflow.plan.timeout
    if began and timeout and (paused := pausing.paused_time(tx, workflow, began)):
        deadline = began + timeout + paused
        if deadline > tx.now:
            return replace(workflow, due_at=max(deadline, tx.now + RECHECK))
    return workflow.time_out(tx.now)
