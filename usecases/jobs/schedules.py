"""Firing the schedules that are due.

A job's `next_fire_at` advances in the commit that starts its slot, so every node can schedule
without electing a leader.
"""

from contextlib import suppress
from datetime import datetime
from functools import partial

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import SCHEDULER, Staff
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs.calendars import Timetable
from oncegate.domain.jobs.jobs import Job, firing
from oncegate.domain.jobs.rules import Misfire
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar, HolidaysMissing
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs
from oncegate.usecases.queue import live_workers, pausing, pools
from oncegate.usecases.runs import lifecycle, waiting_runs

BATCH = 100
MOST_PREVIEWED = 10_000
MISSED = message("missed_slot", "Missed while no scheduler was running.")
PAUSED = message("paused_slot", "Its slot fell within a pause.")
UNCLAIMED_STEP = message("workflow_missed", "Its workflow missed its slot.")
UNCLAIMED = message("unclaimed_slot", "Missed: no one had claimed it when the next slot fell due.")


def seconds_until_due(tx: Tx) -> float | None:
    return seconds_until(tx.jobs.next_fire_at(), tx.now)


@urgent
def fire_due(tx: Tx, calendar: Calendar) -> int:
    """Fire one batch of due jobs, and return their count."""
    for tenant in tx.pools.tenants_about_to_fire():  # Pools are always locked before jobs.
        tx.pools.lock(tenant)
    due = tx.jobs.take_due(BATCH)
    for job in due:
        slot = job.next_fire_at or tx.now
        wanted, following = _decide(tx, calendar, job, slot)
        # After the clock has been set back, a slot can come round a second time.
        if wanted and not tx.executions.has_fired(job.id, slot):
            _skip_unclaimed(tx, job, 1 + BATCH // len(due))
            lifecycle.start(tx, job, wanted)
        tx.jobs.save(
            replace(job, next_fire_at=following, last_fired_at=slot, cursor_moved_at=tx.now)
        )
    return len(due)


def _decide(
    tx: Tx, calendar: Calendar, job: Job, slot: datetime
) -> tuple[Start | None, datetime | None]:
    """Return what to start for a due slot, if anything, and the slot that follows."""
    rules = job.rules
    wanted = Start(Cause.SCHEDULE, SCHEDULER, rules.params_at(calendar.next, slot), slot)
    # None of these refusals may block the other jobs.
    try:
        timetable = jobs.timetable(tx, job, calendar)
        if timetable.is_closed(slot):  # The day was closed after the slot had been computed.
            return None, timetable.slot_after(slot)
        fate = firing(slot, tx.now, rules.misfire, timetable.slot_after)
    except HolidaysMissing as error:  # The day may be closed, so fail, and try the next slot.
        return replace(wanted, fail=error.detail), jobs.next_slot(rules, calendar, tx.now)
    except Invalid as error:  # The job's time zone no longer exists.
        reason = message(
            "schedule_stopped", "Its schedule has stopped. %(cause)s", cause=error.detail
        )
        return replace(wanted, skip=reason), None
    if not fate.runs:
        wanted = replace(wanted, skip=MISSED)
    elif rules.misfire is Misfire.SKIP and pausing.covers_job(tx, job):
        wanted = replace(wanted, skip=PAUSED)
    return wanted, fate.next_fire_at


def load_holidays(tx: Tx, calendar: Calendar) -> None:
    """Call this in a read before `fire_due`, so that no import happens under the write lock."""
    for region in filter(None, {each.days.holidays for each in tx.calendars.of(None)}):
        with suppress(HolidaysMissing):
            calendar.holidays(region, tx.now.year)


def _skip_unclaimed(tx: Tx, job: Job, most: int) -> None:
    """Skip up to *most* of the job's earlier slots that are paused, or that no one can run."""
    for execution_id in tx.waiting_runs.unstarted_slots(job.id, most):
        seen = tx.executions.get(execution_id)
        if seen is not None and seen.is_workflow and tx.budget.is_spent:
            return  # The job's next firing skips the rest.
        if seen is not None and seen.needs_tenant_lock:
            tx.pools.lock(job.tenant)
        slot = tx.queue.take(execution_id)
        if slot is None or not waiting_runs.still_waits(tx, slot):
            continue
        if slot.paused:
            if not slot.attempt and slot.placement.machine is None:  # A boot is no slot.
                lifecycle.advance(tx, slot.skip(PAUSED, tx.now))
            continue
        steps = [each for each in waiting_runs.steps_within(tx, slot) if not each.status.final]
        to_claim = [each for each in (slot, *steps) if not each.is_workflow]
        if to_claim and all(_no_one_can_claim(tx, each) for each in to_claim):
            tx.budget.spend(len(steps))
            # End the workflow in the same call as its steps, so that their ends start no further
            # step.
            withdrawn = (each.withdraw(UNCLAIMED_STEP, slot.as_actor, tx.now) for each in steps)
            lifecycle.advance(tx, slot.skip(UNCLAIMED, tx.now), *withdrawn)


def _no_one_can_claim(tx: Tx, execution: Execution) -> bool:
    if (
        execution.attempt
        or not (execution.ready or execution.queued)
        or pausing.holds(tx, execution)
    ):
        return False
    # Devices do not report presence, so assume that none is online if nothing else explains the
    # wait.
    if execution.on_device:
        is_running = tx.queue.is_running(execution.job_id)
        return not (is_running or pools.is_full(tx, execution.tenant, execution.pool))
    job = execution.tenant, execution.placement, execution.job_name, execution.job_group
    return not live_workers.can_run(tx, live_workers.alive(tx), *job)


def preview(
    calendar: Calendar, expression: str, timezone: str, after: datetime, count: int
) -> list[datetime]:
    return _first_slots(Timetable(partial(calendar.next, expression, timezone)), after, count)


def upcoming(
    tx: Tx, caller: Staff, calendar: Calendar, name: str | int, after: datetime, count: int
) -> list[datetime]:
    job = granted_jobs.find(tx, authorize(tx, caller, Action.READ_DEFINITIONS), name)
    return _first_slots(jobs.timetable(tx, job, calendar), after, count)


def _first_slots(timetable: Timetable, after: datetime, count: int) -> list[datetime]:
    if not 1 <= count <= MOST_PREVIEWED:
        raise Invalid(f"The count must be from 1 to {MOST_PREVIEWED}.")
    slots: list[datetime] = []
    while len(slots) < count and (slot := timetable.slot_after(after)):
        slots.append(after := slot)
    if not slots:
        raise Invalid("The schedule never fires after that time.")
    return slots
