"""Periodic checks for problems that no execution's end reveals. Every worker runs them.

Each check searches in a read transaction, which blocks no writer, and writes only if it finds
something.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from oncegate.domain.alerts import alerts
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.receivers import AlertReceiver, EventType, GateEvent
from oncegate.domain.policy import Policy
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.repositories.alerts import Expectation
from oncegate.ports.repositories.queue import Head
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.alerts import outbox
from oncegate.usecases.jobs import jobs
from oncegate.usecases.workers import workers

BATCH = 100
EXPIRY_NOTICE = timedelta(days=7)
LOW_DISK = 2**30
UNSERVED_GRACE = timedelta(minutes=5)
"""How long work may lack a worker before an alert. It is long enough for a worker to restart."""
REMEMBER = timedelta(days=1)
"""How long a condition must have been absent before it is reported anew."""
STALLED = timedelta(minutes=1)
"""How late a slot may be before the schedulers count as stopped."""


def check_slow(store: Store) -> None:
    """Announce `slow`, once for each execution that runs past its job's `warn_after`."""
    for execution_id in store.read(_newly_slow)[:BATCH]:
        store.write(_announce_slow, execution_id)


def check_successes(store: Store, calendar: Calendar, after_job_id: int = 0) -> int:
    """Announce `missed` for jobs that have not succeeded within `expect_success_within`.

    It checks one batch, and returns the job id to go on after, or 0 when it has seen them all.
    """
    job_ids, last = store.read(_expectations_to_review, after_job_id)
    if job_ids:
        store.write(_review_expectations, calendar, job_ids)
    return last


def check_flapping(store: Store) -> bool:
    """Announce the end of flapping, for a batch of jobs. Return whether more may be left."""
    if job_ids := store.read(lambda tx: tx.conditions.steady_jobs(BATCH)):
        store.write(_end_flapping, job_ids)
    return len(job_ids) == BATCH


def check_tokens(store: Store, own: Sequence[AlertReceiver]) -> None:
    if key_ids := store.read(lambda tx: tx.conditions.expiring_tokens(EXPIRY_NOTICE, BATCH)):
        store.write(_announce_expiring, key_ids, own)


def check_disk(store: Store, own: Sequence[AlertReceiver], machine: str, free: int) -> None:
    if free < LOW_DISK and store.read(_new_or_stale, ConditionKind.LOW_DISK, [machine]):
        store.write(_announce_low_disk, own, machine, free)


def check_unserved(
    store: Store, own: Sequence[AlertReceiver], earlier: Mapping[int, datetime]
) -> Mapping[int, datetime]:
    """Alert about jobs with work that no live worker can run.

    Returns when each such job was first seen. Pass that to the next call as *earlier*.
    """
    since, overdue = store.read(_unserved, earlier)
    if overdue:
        store.write(_announce_unserved, overdue[:BATCH], own)
    return since


def check_workers(
    store: Store, own: Sequence[AlertReceiver], earlier: Mapping[str, datetime]
) -> Mapping[str, datetime]:
    """Alert once about each absence of an enrolled worker.

    Returns when each absence was first seen. Pass that to the next call as *earlier*. The grace
    counts from then, so that the workers can come back after an outage of the gate's own.
    """
    since, overdue = store.read(_away, earlier)
    if overdue:
        store.write(_announce_away, overdue, own)
    return since


def slow_executions(tx: Tx) -> list[str]:
    """The ids of the executions that have run for longer than their job's `warn_after`."""
    return [key for key, started, limit in tx.conditions.watched() if tx.now - started > limit]


def schedules_fire(tx: Tx) -> bool:
    """Whether no due slot is later than `STALLED`. The heartbeat is sent only while this holds."""
    slot = tx.jobs.next_fire_at()
    return slot is None or tx.now - slot < STALLED


def purge(tx: Tx, policy: Policy) -> int:
    """Delete a batch of expired conditions, and of old deliveries that have no execution."""
    return tx.conditions.purge(BATCH) + tx.deliveries.purge(tx.now - policy.retention, BATCH)


def _new_or_stale(tx: Tx, kind: ConditionKind, subjects: Iterable[str]) -> list[str]:
    """Return the subjects whose condition is not stored, or was last renewed over an hour ago."""
    return [
        subject
        for subject in subjects
        if (known := tx.conditions.get(kind, subject)) is None
        or known.expired(tx.now + REMEMBER - timedelta(hours=1))
    ]


def _newly_slow(tx: Tx) -> list[str]:
    return _new_or_stale(tx, ConditionKind.OVERRUNNING, slow_executions(tx))


def _announce_slow(tx: Tx, execution_id: str) -> None:
    execution = tx.executions.lock(execution_id)
    if execution is None or execution.status is not Status.RUNNING:
        return
    tx.jobs.lock_only(execution.job_id)
    if outbox.is_new(tx, ConditionKind.OVERRUNNING, execution.id, REMEMBER):
        outbox.add_for_execution(tx, execution, EventType.SLOW)


def _expectations_to_review(tx: Tx, after_job_id: int) -> tuple[list[int], int]:
    batch = tx.conditions.expectations(after_job_id, BATCH)
    job_ids = [each.job_id for each in batch if _reviewed(each, tx.now) != each.awaiting]
    return job_ids, batch[-1].job_id if len(batch) == BATCH else 0


def _reviewed(expectation: Expectation, now: datetime) -> Condition | None:
    """Return the job's AWAITING_SUCCESS condition as it should be now, or None if it needs none."""
    within, awaiting = expectation.within, expectation.awaiting
    if within is None:
        return None
    if awaiting is None:
        return Condition(ConditionKind.AWAITING_SUCCESS, str(expectation.job_id), now)
    if awaiting.since > now:  # The clock has been set back.
        return replace(awaiting, since=now)
    if awaiting.announced_at is None and now - awaiting.since > within:
        return awaiting.announced(now)
    return awaiting


def _excused(tx: Tx, calendar: Calendar, job: Job, since: datetime) -> timedelta:
    with suppress(Invalid):  # Without its zone or its holidays the job cannot run, so do alert.
        return jobs.timetable(tx, job, calendar).excused(since, tx.now)
    return timedelta()


def _review_expectations(tx: Tx, calendar: Calendar, job_ids: Sequence[int]) -> None:
    for job in map(tx.jobs.lock, job_ids):
        within = job.rules.expect_success_within if job.enabled and not job.pruned else None
        old = tx.conditions.lock(ConditionKind.AWAITING_SUCCESS, str(job.id))
        allowed = within + _excused(tx, calendar, job, old.since) if within and old else within
        new = _reviewed(Expectation(job.id, allowed, old), tx.now)
        if new is not None:
            (tx.conditions.save if old else tx.conditions.add)(new)
        elif old is not None:
            tx.conditions.remove(old)
        if within and old and new and new.announced_at != old.announced_at:
            outbox.add_for_job(tx, job, EventType.MISSED, alerts.overdue(job, within, old.since))


def _end_flapping(tx: Tx, job_ids: Sequence[int]) -> None:
    for job in map(tx.jobs.lock, sorted(job_ids)):
        outbox.end_flapping(tx, job)


def _announce_expiring(tx: Tx, key_ids: Sequence[str], own: Sequence[AlertReceiver]) -> None:
    tokens = [
        token
        for token in map(tx.tokens.get, key_ids)
        if token
        and outbox.is_new(tx, ConditionKind.EXPIRING, token.key_id, token.expires_at - tx.now)
    ]
    if tokens:
        outbox.add_for_gate(tx, own, GateEvent.EXPIRING, alerts.expiring(tokens))


def _announce_low_disk(tx: Tx, own: Sequence[AlertReceiver], machine: str, free: int) -> None:
    if outbox.is_new(tx, ConditionKind.LOW_DISK, machine, REMEMBER):
        outbox.add_for_gate(tx, own, GateEvent.LOW_DISK, alerts.low_disk(machine, free))


def _away(
    tx: Tx, earlier: Mapping[str, datetime]
) -> tuple[dict[str, datetime], dict[str, tuple[str, str, datetime]]]:
    absences = {
        f"{device.id} {record.seen_at.isoformat()}": (device.name, device.tenant, record.seen_at)
        for device, record in workers.away(tx)
    }
    since = {key: min(earlier.get(key, tx.now), tx.now) for key in absences}
    lasting = (key for key in sorted(absences) if tx.now - since[key] >= UNSERVED_GRACE)
    overdue = _new_or_stale(tx, ConditionKind.WORKER_AWAY, lasting)[:BATCH]
    return since, {key: absences[key] for key in overdue}


def _announce_away(
    tx: Tx, absences: Mapping[str, tuple[str, str, datetime]], own: Sequence[AlertReceiver]
) -> None:
    kind = ConditionKind.WORKER_AWAY
    if new := [each for key, each in absences.items() if outbox.is_new(tx, kind, key, REMEMBER)]:
        outbox.add_for_gate(tx, own, GateEvent.WORKER_AWAY, alerts.workers_away(sorted(new)))


def _unserved(tx: Tx, earlier: Mapping[int, datetime]) -> tuple[dict[int, datetime], list[Head]]:
    heads = {head.job_id: head for head in workers.unserved(tx)}
    since = {job_id: min(earlier.get(job_id, tx.now), tx.now) for job_id in heads}
    lasting = (str(job_id) for job_id in sorted(heads) if tx.now - since[job_id] >= UNSERVED_GRACE)
    return since, [heads[int(each)] for each in _new_or_stale(tx, ConditionKind.UNSERVED, lasting)]


def _announce_unserved(tx: Tx, heads: Sequence[Head], own: Sequence[AlertReceiver]) -> None:
    named = [
        (head.job_name, head.backlog.tenant)
        for head in heads
        if outbox.is_new(tx, ConditionKind.UNSERVED, str(head.job_id), REMEMBER)
    ]
    if named:
        outbox.add_for_gate(tx, own, GateEvent.UNSERVED, alerts.unserved(named))
