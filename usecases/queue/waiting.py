"""What an execution waits for, in this order: approval, time, a pause, overlap, and a claim.

Each function takes an execution that has passed the waits before it, and returns it with the next
wait that applies. The caller stores the result through `completion`. A pool adds no wait of its
own: a claim passes over the executions of a pool that is full.
"""

from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.rules import Overlap, Rules
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import pausing

SUPERSEDED = message("superseded", "A newer execution took its place.")
PRUNED = message("job_pruned", "Its job was pruned while it waited.")


def present_job(tx: Tx, execution: Execution) -> Job:
    job = tx.jobs.get(execution.tenant, execution.job_id)
    assert job is not None  # noqa: S101 (jobs are never deleted)
    return job


def for_approval(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    """Make the execution wait for approval if it needs one. Every start passes through here.

    For a step, *rules* are those that its workflow pinned. They can still require approval, but all
    later waits follow the job's current rules.
    """
    present = present_job(tx, execution).rules if execution.parent_id else rules
    for each in present, rules:
        if each.approval is not None and execution.lacks_approval(each):
            return execution.wait(Wait.APPROVAL, tx.now, tx.now + each.approval.expires)
    return for_time(tx, present, execution)


def for_time(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    if execution.run_at is not None and execution.run_at > tx.now:
        return execution.wait(Wait.TIME, tx.now, execution.run_at)
    return for_overlap(tx, rules, execution)


def for_overlap(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    limited = _is_exclusive(rules, execution)
    if limited:
        tx.jobs.lock_only(execution.job_id)
        if is_superseded(tx, rules, execution):
            return execution.skip(SUPERSEDED, tx.now)
    if paused := _if_paused(tx, execution):
        return paused
    if limited and tx.queue.busy(execution.job_id):
        return _skip_or_queue(tx, rules, execution)
    return _ready(tx, rules, execution)


def for_claim(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    """For a retry, or the head of a queue. A pause may have begun while it waited."""
    return _if_paused(tx, execution) or _ready(tx, rules, execution)


def _if_paused(tx: Tx, execution: Execution) -> Execution | None:
    if not pausing.holds(tx, execution):
        return None
    if execution.paused:
        return execution
    # Ask again under the lock, or the review after a concurrent resume could miss this execution.
    tx.pools.lock(execution.tenant)
    return execution.wait(Wait.PAUSE, tx.now, tx.now) if pausing.holds(tx, execution) else None


def _ready(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    """Make the execution ready to be claimed, with its job's current pool and priority."""
    old = execution.placement
    if not execution.is_workflow and (old.pool, old.priority) != (rules.pool, rules.priority):
        placement = replace(old, pool=rules.pool, priority=rules.priority)
        execution = replace(execution, placement=placement, pool=rules.pool)
        tx.queue.move(execution)
    return execution.release(tx.now)


def reconsider(tx: Tx, job: Job, execution: Execution) -> Execution:
    """Apply the job's current rules and pauses to a paused, queued or ready execution.

    Returns the same object if nothing changes. Every claim calls this, so an edit takes effect at
    its commit, however many executions wait.
    """
    rules = job.rules
    if job.pruned:
        return execution.withdraw(PRUNED, None, tx.now)
    if execution.lacks_approval(rules):
        return for_approval(tx, rules, execution)
    if is_superseded(tx, rules, execution):
        return execution.skip(SUPERSEDED, tx.now)
    if paused := _if_paused(tx, execution):
        return paused
    if _is_exclusive(rules, execution) and _is_blocked(tx, execution):
        return _skip_or_queue(tx, rules, execution)
    return _ready(tx, rules, execution)


def newer_wins(rules: Rules, execution: Execution) -> bool:
    """Whether `overlap = "latest"` applies. A backfill neither supersedes nor is superseded."""
    latest = rules.overlap is Overlap.LATEST and _is_exclusive(rules, execution)
    return latest and execution.cause is not Cause.BACKFILL


def is_superseded(tx: Tx, rules: Rules, execution: Execution) -> bool:
    return newer_wins(rules, execution) and tx.queue.overtaken(
        execution, paused_too=_paused_are_in_line(tx, execution)
    )


def _is_blocked(tx: Tx, execution: Execution) -> bool:
    return tx.queue.blocked(execution, paused_too=_paused_are_in_line(tx, execution))


def _paused_are_in_line(tx: Tx, execution: Execution) -> bool:
    """Once a job's pause has ended, its runs have their places even before a review moves them.

    Until then, a run that starts in spite of the pause passes them.
    """
    return not pausing.covers_job_of(tx, execution)


def _is_exclusive(rules: Rules, execution: Execution) -> bool:
    """Whether `overlap` limits the execution. It applies to a fan-out, and not to its items."""
    return rules.overlap is not Overlap.ALLOW and execution.item is None


def _skip_or_queue(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    must_run = execution.cause is Cause.BACKFILL or execution.attempt > 0
    if rules.overlap is Overlap.SKIP and not must_run:
        reason = message("overlap_skipped", "An earlier execution had not ended.")
        return execution.skip(reason, tx.now)
    return execution if execution.queued else execution.wait(Wait.OVERLAP, tx.now)
