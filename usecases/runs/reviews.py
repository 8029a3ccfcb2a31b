"""Reviews: applying an edit of a job, or a pause, to the executions that are already waiting.

The change only records that a review is needed, which then updates the executions in batches. If
the process that made the change dies, a scheduler finishes the review. A claim also checks the
execution that it takes, so no limit and no pause depends on how far the review has got.
"""

from collections.abc import Sequence

from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.rules import Overlap, Rules
from oncegate.domain.runs.executions import READY, Execution, Wait
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import pausing, pools, waiting
from oncegate.usecases.runs import lifecycle, waiting_runs

BATCH = 100
LIMITS = frozenset({"approval", "group", "overlap", "pool", "priority"})
"""The job keys whose edit affects waiting executions."""


def request_after_edit(tx: Tx, old: Job, new: Rules) -> None:
    """Have the job's waiting executions reviewed, if the edit changes a limit on them."""
    if any(getattr(old.rules, key) != getattr(new, key) for key in LIMITS):
        tx.waiting_runs.request_review(old.id)


def cleared(tx: Tx, ready: Execution) -> Execution | None:
    """Check a *ready* execution against its job's current rules, and return it if it may start now.

    Otherwise return None, after storing any new wait or end that the rules call for.
    """
    if not tx.pauses.admit_claim(ready.tenant):
        return None
    job = waiting.present_job(tx, ready)
    if is_limited(job):  # Serialize the claims that could exceed a pool or overlap limit together.
        if ready.on_device:
            tx.pools.lock(job.tenant)
        # A worker does not wait for a busy tenant's lock, because it has other tenants to serve.
        elif job.tenant in tx.pools.try_locks([job.tenant]):
            return None
    judged = waiting.reconsider(tx, job, ready)
    if not judged.ready:
        _store(tx, judged)
        return None
    return None if pools.is_full(tx, job.tenant, job.rules.pool) else judged


def is_limited(job: Job) -> bool:
    """Whether one attempt of the job can keep another from starting."""
    return job.rules.pool is not None or job.rules.overlap is not Overlap.ALLOW


def pending(tx: Tx, tenant: str | None = None) -> Sequence[tuple[str, int]]:
    """The tenant and the id of some of the jobs that need a review."""
    return tx.waiting_runs.reviews(tenant, BATCH)


def finish(store: Store, tenant: str) -> None:
    while jobs := store.read(pending, tenant):
        for _, job_id in jobs:
            store.write(advance, tenant, job_id)


def next_tenant(tx: Tx, tenant: str | None = None) -> str | None:
    """A tenant for which `advance_next` has work: any, or only the given one."""
    changed = (each.tenant for each in tx.pauses.current(tenant) if each.needs_review(tx.now))
    return next(changed, None) or next((owner for owner, _ in pending(tx, tenant)), None)


def advance_next(tx: Tx, tenant: str) -> None:
    """Request the reviews for the pauses that have begun or ended, and review about one batch."""
    tx.pools.lock(tenant)
    if changed := [each for each in tx.pauses.current(tenant) if each.needs_review(tx.now)]:
        jobs = tx.pauses.busy_jobs(tenant)
        covered = [job[0] for job in jobs if any(each.covers(*job) for each in changed)]
        tx.waiting_runs.restart_reviews(covered)
        for each in changed:
            tx.pauses.save(each.reviewed(tx.now))
    left = BATCH
    for _, job_id in pending(tx, tenant):
        if (left := left - 1 - advance(tx, tenant, job_id)) <= 0:
            break


def advance(tx: Tx, tenant: str, job_id: int) -> int:
    """Review one batch of the job's executions, oldest first, and return its size."""
    tx.pools.lock(tenant)
    job = tx.jobs.lock(job_id)
    position = tx.waiting_runs.review_position(job_id)
    if position is None:
        return 0
    size = waiting_runs.WORKFLOW_BATCH if job.pruned and _has_workflows(tx, job) else BATCH
    batch = tx.waiting_runs.oldest(job_id, waiting_runs.WAITS, position, size)
    for run in batch:
        execution = tx.queue.take(run.execution_id)
        # Another transaction has locked it and may roll back, so retry from here in the next batch.
        if execution is None:
            break
        _review(tx, job, execution)
        position = run.position
    done = len(batch) < size and (not batch or position == batch[-1].position)
    tx.waiting_runs.save_review(job_id, None if done else position)
    return len(batch)


def _has_workflows(tx: Tx, job: Job) -> bool:
    return bool(tx.waiting_runs.oldest(job.id, [Wait.STEPS], 0, 1))


def _review(tx: Tx, job: Job, execution: Execution) -> None:
    if execution.paused or execution.queued or execution.ready:
        judged = waiting.reconsider(tx, job, execution)
        if judged.waiting_for is not execution.waiting_for:
            _store(tx, judged)
    elif job.pruned and waiting_runs.still_waits(tx, execution):
        if execution.waiting_for is Wait.STEPS:
            lifecycle.advance(tx, execution.cancel(job.source, tx.now))
        else:
            lifecycle.advance(tx, execution.withdraw(waiting.PRUNED, None, tx.now))
    elif execution.waiting_for is Wait.APPROVAL and waiting.is_superseded(tx, job.rules, execution):
        _store(tx, execution.skip(waiting.SUPERSEDED, tx.now))
    elif execution.waiting_for is Wait.STEPS:
        _request_for_steps(tx, execution)


def _request_for_steps(tx: Tx, workflow: Execution) -> None:
    """A workflow's pause covers its steps, so review the jobs of those whose wait is outdated."""
    for kind in tx.pauses.step_kinds(workflow.id):
        if kind.waiting_for in (Wait.PAUSE, Wait.OVERLAP, *READY):
            step = tx.executions.get(kind.execution_id)
            if step and step.paused != pausing.holds(tx, step):
                tx.waiting_runs.restart_reviews([step.job_id])


def _store(tx: Tx, judged: Execution) -> None:
    """Store a reviewed execution.

    If that took it off the head of its job's queue, release the next.
    """
    lifecycle.advance(tx, judged)
    lifecycle.release_queued(tx, judged.job_id)
