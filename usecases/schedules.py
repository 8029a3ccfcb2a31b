"""Firing the slots that are due. Each job's cursor moves in the same commit, so no node leads."""

from dataclasses import replace
from functools import partial

from oncegate.domain.executions import TriggerType
from oncegate.domain.jobs import firing
from oncegate.domain.principals import SCHEDULER
from oncegate.ports.calendar import Calendar
from oncegate.ports.store import Tx, urgent
from oncegate.usecases import jobs, lifecycle

BATCH = 100


@urgent
def fire_due(tx: Tx, calendar: Calendar) -> int:
    """Fire one batch, and say how many jobs it had."""
    due = tx.jobs.take_due(BATCH)
    for job in due:
        slot = job.next_fire_at or tx.now
        fate = firing(slot, tx.now, job.rules.misfire, partial(jobs.next_slot, job.rules, calendar))
        execution = lifecycle.accept(tx, job, {}, TriggerType.SCHEDULED, SCHEDULER, slot)
        if not fate.runs:
            execution = execution.skip("Missed while no scheduler was running.", tx.now)
        lifecycle.enter(tx, job, execution)
        tx.jobs.save(replace(job, next_fire_at=fate.next_fire_at, last_fired_at=slot))
    return len(due)
