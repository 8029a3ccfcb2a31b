"""Repairing stored times after the wall clock has jumped. Any node may do it, more than once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from oncegate.domain.errors import Damaged, Invalid, PepperMissing
from oncegate.domain.policy import Policy
from oncegate.domain.runs.executions import Execution
from oncegate.domain.upkeep.clocks import TOLERANCE
from oncegate.domain.values import replace
from oncegate.domain.workers import contact
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Store, urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.jobs import jobs

K = TypeVar("K")

BATCH = 100


def extend_leases(store: Store, policy: Policy, step: timedelta) -> None:
    """Renew every lease after the clock has jumped forward.

    Otherwise they would seem expired while their holders still work, and retries would start beside
    them.
    """
    leased = store.read(lambda tx: tx.queue.leased())
    _in_batches(store, leased, partial(_renew_lease, policy=policy, step=step))
    store.write(lambda tx: tx.replies.extend_leases(tx.now + policy.lease))


def rewind(store: Store, calendar: Calendar, policy: Policy) -> int:
    """Recompute the leases, fire times and delays that a fast clock set, and return their count."""
    leases = store.read(_leased_ahead, policy)
    _in_batches(store, leases, partial(_renew_lease, policy=policy, step=timedelta(0)))
    count = len(leases)
    while cursors := store.read(lambda tx: tx.jobs.scheduled_ahead(tx.now + TOLERANCE, BATCH)):
        count += _in_batches(store, cursors, partial(_reschedule, calendar=calendar))
    while pauses := store.read(lambda tx: tx.queue.timed_ahead(tx.now + TOLERANCE, BATCH)):
        count += _in_batches(store, pauses, _restart_delay)
    return count


def _in_batches(store: Store, keys: Sequence[K], repair: Callable[[Tx, K], None]) -> int:
    @urgent
    def repair_all(tx: Tx, batch: Sequence[K]) -> None:
        for key in batch:
            repair(tx, key)

    for first in range(0, len(keys), BATCH):
        store.write(repair_all, keys[first : first + BATCH])
    return len(keys)


def _leased_ahead(tx: Tx, policy: Policy) -> list[str]:
    return [
        held.id
        for held in filter(None, map(tx.executions.get, tx.queue.leased()))
        if held.lease_ends_at
        and held.lease_ends_at > _lease_end(tx, policy, held, tx.now) + TOLERANCE
    ]


def _renew_lease(tx: Tx, execution_id: str, *, policy: Policy, step: timedelta) -> None:
    held = tx.executions.lock(execution_id)
    if held is not None and held.lease_ends_at is not None and held.started_at is not None:
        # Shift the start too, because a device's timeout counts from it.
        started_at = min(held.started_at + step, tx.now)
        end = _lease_end(tx, policy, held, started_at)
        tx.executions.save(replace(held, started_at=started_at, lease_ends_at=end))


def _lease_end(tx: Tx, policy: Policy, held: Execution, started_at: datetime) -> datetime:
    with suppress(Damaged, PepperMissing):
        end = tx.jobs.definition(held.revision).lease_end(started_at, tx.now, policy.lease)
        return end + contact.extension_in_use(held)
    return held.lease_ends_at or tx.now


def _reschedule(tx: Tx, job_id: int, *, calendar: Calendar) -> None:
    job = replace(tx.jobs.lock(job_id), cursor_moved_at=tx.now)
    # The job's time zone no longer exists. The scheduler reports that when the job fires.
    with suppress(Invalid):
        job = jobs.rescheduled(tx, job, calendar)
    tx.jobs.save(job)


def _restart_delay(tx: Tx, execution_id: str) -> None:
    paused = tx.executions.lock(execution_id)
    if paused and paused.waiting_for and paused.waiting_since and paused.due_at:
        until = tx.now + (paused.due_at - paused.waiting_since)
        tx.executions.save(paused.wait(paused.waiting_for, tx.now, until))
