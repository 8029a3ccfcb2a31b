"""Starting the past slots of a schedule that have not succeeded and are not under way."""

from collections.abc import Callable, Sequence
from datetime import datetime

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.domain.errors import Conflict, Invalid, JobNotTriggerable
from oncegate.domain.instants import stamp
from oncegate.domain.jobs.calendars import INSTANT, Timetable
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.runs import forgotten_slots
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.values import Frozen
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import lifecycle

BATCH = 50
MAX_SLOTS = 10_000


class Period(Frozen):
    """The period to backfill. Both ends are included."""

    since: datetime
    until: datetime | None = None
    """None means the current time."""


class Slot(Frozen):
    time: datetime
    action: str
    """`started`, `succeeded` or `under way`; in a dry run, `missing` in place of `started`."""
    execution_id: str | None


def backfill(
    store: Store,
    caller: Staff,
    calendar: Calendar,
    name: str | int,
    period: Period,
    *,
    dry_run: bool = False,
    force: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> list[Slot]:
    """Start the slots in *period* that have neither succeeded nor are under way.

    Each batch commits separately, so an interrupted backfill is finished by running it again. Slots
    whose history was lost, and which may have succeeded, are refused unless *force* is set.
    """
    job, until = store.read(_check, caller, name, period)
    timetable = store.read(jobs.timetable, job, calendar)
    times = _slots(timetable, period.since, until)
    if times and not force:
        # Check every slot now, so that a refusal comes before any batch has started.
        store.read(_states, job.id, times, force)
    slots: list[Slot] = []
    for first in range(0, len(times), BATCH):
        batch = times[first : first + BATCH]
        if dry_run:
            slots += store.read(_states, job.id, batch, force)
        else:
            slots += store.write(_start, caller, calendar, job, batch, force)
        if progress is not None:
            progress(len(slots), len(times))
    return slots


def _check(tx: Tx, caller: Staff, name: str | int, period: Period) -> tuple[Job, datetime]:
    """Validate a backfill. Return the job, and the period's end capped at the current time."""
    caller = authorize(tx, caller, Action.BACKFILL_JOBS)
    job = granted_jobs.find(tx, caller, name)
    if not (job.rules.schedules or job.rules.at):
        raise Invalid(f"The job {job.name!r} has no schedule, so it has no slots to backfill.")
    if not job.enabled:
        raise JobNotTriggerable
    until = min(period.until or tx.now, tx.now)
    if period.since > until:
        raise Invalid("A backfill must begin in the past, and before it ends.")
    return job, until


def _slots(timetable: Timetable, since: datetime, until: datetime) -> list[datetime]:
    times: list[datetime] = []
    slot = timetable.slot_after(since - INSTANT)
    while slot is not None and slot <= until:
        if len(times) == MAX_SLOTS:
            raise Invalid(
                f"A backfill covers at most {MAX_SLOTS:,} slots; end this one at "
                f"{stamp(times[-1])}, and start another from there."
            )
        times.append(slot)
        slot = timetable.slot_after(slot)
    return times


def _states(tx: Tx, job_id: int, times: Sequence[datetime], force: bool) -> list[Slot]:
    slots = {time: Slot(time, "missing", None) for time in times}
    for run in tx.backfills.runs(job_id, times[0], times[-1]):
        if run.slot in slots and slots[run.slot].action != "succeeded":
            action = "succeeded" if run.succeeded else "under way"
            slots[run.slot] = Slot(run.slot, action, run.execution_id)
    if not force:
        # Read the forgotten periods after the runs, so that a success purged in between is not
        # missed.
        missing = [slot.time for slot in slots.values() if slot.execution_id is None]
        forgotten_slots.require_remembered(missing, tx.backfills.forgotten(job_id))
    return list(slots.values())


def _start(
    tx: Tx,
    caller: Staff,
    calendar: Calendar,
    seen: Job,
    times: Sequence[datetime],
    force: bool,
) -> list[Slot]:
    """Start one batch of slots. The job's lock excludes schedulers and other backfills."""
    caller = authorize(tx, caller, Action.BACKFILL_JOBS)
    granted_jobs.find(tx, caller, seen.id, pruned_too=True)  # The grant may have narrowed.
    tx.pools.lock(seen.tenant)
    job = tx.jobs.lock(seen.id)
    if job.pruned or not job.enabled or job.rules.timing != seen.rules.timing:
        raise Conflict(
            f"The job {job.name!r} was disabled, pruned or given another schedule meanwhile, so "
            f"the backfill stopped before {stamp(times[0])}."
        )
    slots = []
    for slot in _states(tx, job.id, times, force):
        if slot.execution_id is None:
            params = job.rules.params_at(calendar.next, slot.time)
            started = lifecycle.start(
                tx, job, Start(Cause.BACKFILL, caller.actor, params, slot.time)
            )
            facts = {"job": job.name, "scheduledFor": stamp(slot.time)}
            event = audit.event(caller, tx.now, "execution.start", started.id, None, facts, job.id)
            tx.audit.add(event)
            slots.append(Slot(slot.time, "started", started.id))
        else:
            slots.append(slot)
    return slots
