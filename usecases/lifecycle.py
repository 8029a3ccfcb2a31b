"""The two moments that every execution shares, whoever causes them: entering and leaving."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from oncegate.domain import executions, output
from oncegate.domain.executions import Execution, TriggerType
from oncegate.domain.idempotency import Receipt
from oncegate.domain.jobs import Job
from oncegate.domain.params import resolve
from oncegate.domain.rules import Overlap
from oncegate.ports.transaction import Tx
from oncegate.usecases import deliveries


def accept(
    tx: Tx,
    job: Job,
    given: Mapping[str, object],
    trigger_type: TriggerType,
    actor: str,
    slot: datetime | None = None,
) -> Execution:
    params = resolve(job.rules.params, given)
    return executions.accept(
        job, params, trigger_type, actor, tx.now, secrets.token_bytes(10), slot
    )


def enter(tx: Tx, job: Job, execution: Execution, receipt: Receipt | None = None) -> Execution:
    """Store a new execution, as the job's overlap policy has it."""
    if job.rules.overlap is not Overlap.ALLOW and not execution.status.final:
        tx.jobs.lock_only(job.id)
        if tx.queue.busy(job.id):
            execution = (
                execution.queue()
                if job.rules.overlap is Overlap.QUEUE
                else execution.skip("An earlier execution had not ended.", tx.now)
            )
    tx.executions.add(execution, receipt)
    if execution.status.final:
        deliveries.announce(tx, execution)
        tx.totals.add(execution)
    return execution


def advance(tx: Tx, execution: Execution) -> None:
    """Store a move. If it was the last, announce the end and let the next in the queue go."""
    tx.executions.save(execution)
    if not execution.status.final:
        return
    deliveries.announce(tx, execution)
    # Whatever the policy was when this one was accepted, a later one may be queuing right now.
    tx.jobs.lock_only(execution.job_id)
    tx.totals.add(execution)
    queued = tx.queue.first_queued(execution.job_id)
    if queued is not None and not tx.queue.busy(execution.job_id):
        following = tx.executions.lock(queued)
        if following is not None and following.queued:
            tx.executions.save(following.release(tx.now))


def keep_output(tx: Tx, execution: Execution, printed: output.NewOutput) -> Execution:
    """Store new output. The caller saves the execution that is returned."""
    if not printed.size:
        return execution
    total = execution.output_size + printed.size
    tx.output.add(execution.id, printed.chunks(execution.output_size))
    if dropped := output.cut(total):
        tx.output.drop(execution.id, dropped)
    return replace(execution, output_size=total)
