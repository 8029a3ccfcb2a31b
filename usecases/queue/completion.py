"""Storing a change of an execution with all of its consequences, in the same commit.

Every execution ends in `follow_up`, whatever ends it. The functions here return the
workflows that can now advance, and the caller (`lifecycle` or `workflows`) advances them.
"""

from collections.abc import Sequence
from itertools import filterfalse, groupby
from operator import attrgetter

from oncegate.domain.alerts import failing_jobs
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.workflows.workflows import Affected
from oncegate.ports.transaction import Tx
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.queue import pools, waiting

MOST_SUPERSEDED = 100


def lock(tx: Tx, execution_id: str) -> Execution | None:
    """Lock an execution that may be about to end. To keep the lock order, lock its tenant first."""
    seen = tx.executions.get(execution_id)
    if seen is not None and seen.needs_tenant_lock:
        tx.pools.lock(seen.tenant)
    return seen and tx.executions.lock(execution_id)


def store(tx: Tx, *executions: Execution) -> list[Affected]:
    tx.executions.save(*executions)
    return follow_up(tx, *executions)


def follow_up(tx: Tx, *executions: Execution) -> list[Affected]:
    """Handle what follows from newly stored states: alerts, queues and freed pool slots."""
    ended, job_of = [each for each in executions if each.status.final], attrgetter("job_id")
    # A fan-out is announced and counted for all of its items, and holds its job's place in line.
    affected = [Affected(each.parent_id) for each in ended if each.parent_id and _is_item(each)]
    # Ending an execution locks its job, so go in order of job id to prevent deadlocks.
    ended = sorted(filterfalse(_is_item, ended), key=job_of)
    for job_id, of_job in groupby(ended, job_of):
        affected += on_finished(tx, job_id, list(of_job))
    for execution in executions:
        if execution.waiting_for is Wait.APPROVAL:
            deliveries.announce_approval(tx, execution)
        elif execution.waiting_for is Wait.OVERLAP:
            affected += supersede(tx, execution)
        elif execution.waiting_for is Wait.STEPS:
            affected.append(Affected(execution.id))
    stopped = (each for each in executions if each.status.final or each.waiting_for is Wait.RETRY)
    for tenant, pool in {(each.tenant, each.pool) for each in stopped if each.attempt}:
        if pool is not None:
            pools.announce_room(tx, tenant, pool)
    return affected


def on_finished(tx: Tx, job_id: int, ended: Sequence[Execution]) -> list[Affected]:
    """Announce and count the *ended* executions, and release the job's next queued execution."""
    # Lock the job whatever its overlap policy was, because it may have changed and another
    # execution may be joining the queue right now.
    tx.jobs.lock_only(job_id)
    for execution in ended:
        deliveries.announce(tx, execution)
    tx.totals.add(*ended)
    recovered, failures = failing_jobs.since_recovery(ended)
    if recovered:
        tx.totals.clear_failures(job_id)
    for execution in failures:
        tx.totals.add_failure(execution)
    affected = [Affected(each.parent_id, each.step) for each in ended if each.parent_id]
    return affected + release_queued(tx, job_id)


def release_queued(tx: Tx, job_id: int) -> list[Affected]:
    """Release the job's next queued execution, unless another is active. The job must be locked."""
    queued = tx.queue.first_queued(job_id)
    if queued is None or tx.queue.busy(job_id):
        return []
    following = tx.executions.lock(queued)
    if following is None or not following.queued:
        return []
    job = waiting.present_job(tx, following)
    if not following.is_workflow:  # The claim checks it against the job's current rules.
        released = waiting.for_claim(tx, job.rules, following)
        if released.paused:  # The pause need not hold those behind it.
            tx.waiting_runs.request_review(job_id)
        return store(tx, released)
    judged = waiting.reconsider(tx, job, following)
    if judged.waiting_for is not Wait.STEPS:
        tx.waiting_runs.request_review(job_id)
    # Leave an ending to the review: ending it here would release and end the next workflow too,
    # without bound.
    return [] if judged.status.final else store(tx, judged)


def supersede(tx: Tx, newer: Execution) -> list[Affected]:
    """Under `overlap = "latest"`, skip the executions older than *newer* that never started."""
    if not waiting.newer_wins(tx.jobs.lock(newer.job_id).rules, newer):
        return []
    older = tx.queue.take_older(newer, MOST_SUPERSEDED)
    if len(older) == MOST_SUPERSEDED:
        tx.waiting_runs.request_review(newer.job_id)
    return store(tx, *(each.skip(waiting.SUPERSEDED, tx.now) for each in older))


def _is_item(execution: Execution) -> bool:
    return execution.item is not None
