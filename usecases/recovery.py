"""Resuming work on a restored database, which does not know what has happened since its backup."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from oncegate.domain import audit
from oncegate.domain.authorization import Action
from oncegate.domain.forgotten import Forgotten, Loss
from oncegate.domain.instants import stamp
from oncegate.domain.principals import LocalPrincipal
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs, schedules
from oncegate.usecases.authorization import authorize

UNKNOWN = "It had not ended in the backup that was restored, and may have run since."


def resume(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    unfinished: Sequence[str],
    taken_at: datetime,
) -> None:
    """Give up whatever may have run since the backup, so that nothing starts twice."""
    authorize(tx, caller, Action.MAINTAIN)
    for execution in filter(None, map(tx.executions.lock, unfinished)):
        # It gets no retry and no webhook, because its true end may have been announced already.
        tx.executions.save(execution.abandon(UNKNOWN, caller.actor, tx.now))
        if (slot := execution.own_slot) is not None:
            tx.backfills.forget(execution.job_id, Forgotten(Loss.RESTORE, slot, slot))
    tx.backfills.forget(None, Forgotten(Loss.RESTORE, taken_at, tx.now))
    while due := tx.jobs.take_due(schedules.BATCH):
        for job in due:
            if job.next_fire_at and job.next_fire_at < taken_at:  # It was overdue in the backup.
                tx.backfills.forget(job.id, Forgotten(Loss.RESTORE, job.next_fire_at, taken_at))
            tx.jobs.save(replace(job, next_fire_at=jobs.next_slot(job.rules, calendar, tx.now)))
    facts = {"lost": len(unfinished)}
    tx.audit.add(audit.event(caller, tx.now, "db.restore", stamp(taken_at), None, facts))
