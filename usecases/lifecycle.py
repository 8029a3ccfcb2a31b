"""The two moments that every execution shares, whoever causes them: entering and leaving."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from oncegate.domain import deliveries, executions, output
from oncegate.domain.errors import Damaged
from oncegate.domain.executions import ENDINGS, Execution, TriggerType
from oncegate.domain.idempotency import Receipt
from oncegate.domain.jobs import Job, Overlap
from oncegate.domain.params import resolve
from oncegate.domain.targets import origin
from oncegate.ports.store import Tx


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
        tx.jobs.hold(job.id)
        if tx.queue.busy(job.id):
            execution = (
                execution.queue()
                if job.rules.overlap is Overlap.QUEUE
                else execution.skip("An earlier execution had not ended.", tx.now)
            )
    tx.executions.add(execution, receipt)
    if execution.status.final:
        _notify(tx, execution)
        tx.totals.add(execution)
    return execution


def advance(tx: Tx, execution: Execution) -> None:
    """Store a move. If it was the last, announce the end and let the next in the queue go."""
    tx.executions.save(execution)
    if not execution.status.final:
        return
    _notify(tx, execution)
    # Whatever the policy was when this one was accepted, a later one may be queuing right now.
    tx.jobs.hold(execution.job_id)
    tx.totals.add(execution)
    queued = tx.queue.first_queued(execution.job_id)
    if queued is not None and not tx.queue.busy(execution.job_id):
        following = tx.executions.lock(queued)
        if following is not None and following.queued:
            tx.executions.save(following.release(tx.now))


def keep_output(tx: Tx, execution: Execution, printed: output.Printed) -> Execution:
    """Store new output. The caller saves the execution that is returned."""
    if not printed.size:
        return execution
    total = execution.output_size + printed.size
    tx.output.add(execution.id, printed.chunks(execution.output_size))
    if dropped := output.cut(total):
        tx.output.drop(execution.id, dropped)
    return replace(execution, output_size=total)


def _notify(tx: Tx, execution: Execution) -> None:
    try:
        webhooks = tx.jobs.definition(execution.revision).notify
    except Damaged:
        return  # no one can be told, but it must still be able to end
    for place, webhook in enumerate(webhooks):
        if ENDINGS[execution.status] in webhook.on:
            delivery = deliveries.Delivery(
                id=f"msg_{secrets.token_hex(16)}",
                execution_id=execution.id,
                revision=execution.revision,
                webhook=place,
                origin=origin(webhook.url),
                payload=deliveries.payload(execution),
                due_at=tx.now,
            )
            tx.deliveries.add(delivery)
