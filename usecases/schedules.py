"""Firing the slots that are due. Each job's cursor moves in the same commit, so no node leads."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from oncegate.domain.causes import Cause, Start
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs import Firing, firing
from oncegate.domain.messages import message
from oncegate.domain.principals import SCHEDULER
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs, starts

BATCH = 100
MOST_PREVIEWED = 10_000
MISSED = message("missed_slot", "Missed while no scheduler was running.")


def seconds_until_due(tx: Tx) -> float | None:
    return seconds_until(tx.jobs.next_fire_at(), tx.now)


@urgent
def fire_due(tx: Tx, calendar: Calendar) -> int:
    """Fire one batch, and say how many jobs it had."""
    for tenant in tx.pools.tenants_about_to_fire():  # Pools are always locked before jobs.
        tx.pools.lock(tenant)
    due = tx.jobs.take_due(BATCH)
    for job in due:
        slot = job.next_fire_at or tx.now
        after, reason = partial(jobs.next_slot, job.rules, calendar), MISSED
        try:
            fate = firing(slot, tx.now, job.rules.misfire, after)
        except Invalid as error:  # Its time zone may be gone, which must not hold up the others.
            fate = Firing(False, None)
            reason = message(
                "schedule_stopped", "Its schedule has stopped. %(cause)s", cause=error.detail
            )
        # After the clock has been set back, a slot can come round a second time.
        if not tx.executions.has_fired(job.id, slot):
            skip = None if fate.runs else reason
            starts.start(tx, job, Start(Cause.SCHEDULE, SCHEDULER, slot=slot, skip=skip))
        tx.jobs.save(
            replace(job, next_fire_at=fate.next_fire_at, last_fired_at=slot, cursor_moved_at=tx.now)
        )
    return len(due)


def preview(
    calendar: Calendar, expression: str, timezone: str, after: datetime, count: int
) -> list[datetime]:
    if not 1 <= count <= MOST_PREVIEWED:
        raise Invalid(f"The count must be from 1 to {MOST_PREVIEWED}.")
    slots: list[datetime] = []
    while len(slots) < count and (slot := calendar.next(expression, timezone, after)):
        slots.append(after := slot)
    if not slots:
        raise Invalid("The schedule never fires after that time.")
    return slots
