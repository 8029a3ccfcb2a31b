"""What an execution waits for before it can be claimed, and what ends each wait."""

from oncegate.domain.executions import Execution, Wait
from oncegate.domain.instants import seconds_until
from oncegate.domain.messages import message
from oncegate.domain.rules import Overlap, Rules
from oncegate.ports.transaction import Tx

BATCH = 100


def enter(tx: Tx, rules: Rules, execution: Execution) -> Execution:
    """Apply the job's overlap policy to a new execution. The caller stores the result."""
    if rules.overlap is Overlap.ALLOW:
        return execution
    tx.jobs.lock_only(execution.job_id)
    if not tx.queue.busy(execution.job_id):
        return execution
    if rules.overlap is Overlap.QUEUE:
        return execution.wait(Wait.OVERLAP, tx.now)
    return execution.skip(message("overlap_skipped", "An earlier execution had not ended."), tx.now)


def release_queued(tx: Tx, job_id: int) -> None:
    """Let the job's next queued execution go, if no other is under way. The job must be locked."""
    queued = tx.queue.first_queued(job_id)
    if queued is not None and not tx.queue.busy(job_id):
        following = tx.executions.lock(queued)
        if following is not None and following.queued:
            tx.executions.save(following.release(tx.now))


def seconds_until_due(tx: Tx) -> float | None:
    """Until the first wait for a time ends, if there is one."""
    return seconds_until(tx.queue.next_due_at(), tx.now)


def release_due(tx: Tx) -> int:
    """End one batch of the waits whose time has come, and return how many there were."""
    due = tx.queue.take_due(BATCH)
    for execution in due:
        tx.executions.save(execution.release(tx.now))
    return len(due)
