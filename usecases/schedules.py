"""Firing the slots that are due. Each job's cursor moves in the same commit, so no node leads."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from oncegate.domain.errors import Invalid
from oncegate.domain.executions import TriggerType
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs import Firing, firing
from oncegate.domain.principals import SCHEDULER
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs, lifecycle

BATCH = 100
MOST_PREVIEWED = 10_000
MISSED = "Missed while no scheduler was running."


def seconds_until_due(tx: Tx) -> float | None:
    return seconds_until(tx.jobs.next_fire_at(), tx.now)


@urgent
def fire_due(tx: Tx, calendar: Calendar) -> int:
    """Fire one batch, and say how many jobs it had."""
    due = tx.jobs.take_due(BATCH)
    for job in due:
        slot = job.next_fire_at or tx.now
        after, reason = partial(jobs.next_slot, job.rules, calendar), MISSED
        try:
            fate = firing(slot, tx.now, job.rules.misfire, after)
        except Invalid as error:  # its zone may be gone; that must not hold up the others
            fate, reason = Firing(False, None), f"Its schedule has stopped. {error.detail}"
        execution = lifecycle.accept(tx, job, {}, TriggerType.SCHEDULED, SCHEDULER, slot)
        if not fate.runs:
            execution = execution.skip(reason, tx.now)
        lifecycle.enter(tx, job, execution)
        tx.jobs.save(replace(job, next_fire_at=fate.next_fire_at, last_fired_at=slot))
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
