"""Resuming work on a restored database, with whatever is known of the time since its backup."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.instants import stamp
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.runs.forgotten_slots import Forgotten, Loss
from oncegate.domain.upkeep.restores import CarriedOver, Difference, Fate, cannot_have_run
from oncegate.domain.values import replace
from oncegate.ports.calendar import Calendar
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.jobs import jobs, schedules
from oncegate.usecases.upkeep import restored_jobs

UNKNOWN = "It had not ended in the backup that was restored, and may have run since."
ENDED_SINCE = "It ended after the backup that was restored, and the details are lost."


def resume(
    tx: Tx,
    caller: LocalPrincipal,
    calendar: Calendar,
    unfinished: Sequence[str],
    taken_at: datetime,
    carried: CarriedOver = CarriedOver(),  # noqa: B008 (frozen)
) -> tuple[list[str], list[Difference]]:
    """Mark as LOST each of the backup's *unfinished* executions that may have run since.

    Returns their ids, and what the restore did with changed credentials and jobs.
    """
    authorize(tx, caller, Action.MAINTAIN)
    lost, going_on = [], []
    for execution in filter(None, map(tx.executions.lock, unfinished)):
        status = carried.ended.get(execution.id)
        if status is None and (carried.has_history or cannot_have_run(execution, tx.now)):
            going_on.append(execution)
        elif status is not None and status is not Status.LOST:
            tx.executions.save(execution.conclude(Outcome(status, ENDED_SINCE), tx.now))
        else:
            _give_up(tx, caller, execution)
            lost.append(execution.id)
    if not carried.has_history:
        _pass_over_slots(tx, calendar, taken_at)
    redefined = restored_jobs.put_back(tx, caller, calendar, carried.revisions, going_on)
    differences = [*carried.differences, *redefined]
    for kept in dict.fromkeys(each for each in differences if each.fate is Fate.KEPT):
        owner, named = replace(caller, tenant=kept.tenant), {"kept": f"{kept.noun} {kept.name}"}
        tx.audit.add(audit.event(owner, tx.now, "db.restore", str(kept.key), None, named))
    facts = {"lost": len(lost)}
    tx.audit.add(audit.event(caller, tx.now, "db.restore", stamp(taken_at), None, facts))
    return lost, differences


def _give_up(tx: Tx, caller: LocalPrincipal, execution: Execution) -> None:
    """Mark an execution LOST, with no retry or webhook: it may have ended and been announced."""
    tx.executions.save(execution.abandon(UNKNOWN, caller.actor, tx.now))
    if (slot := execution.own_slot) is not None:
        tx.backfills.forget(execution.job_id, Forgotten(Loss.RESTORE, slot, slot))


def _pass_over_slots(tx: Tx, calendar: Calendar, taken_at: datetime) -> None:
    """Skip schedules to the present, and bar backfills of the slots that may have fired."""
    tx.backfills.forget(None, Forgotten(Loss.RESTORE, taken_at, tx.now))
    while due := tx.jobs.take_due(schedules.BATCH):
        for job in due:
            # The slot was overdue already when the backup was taken.
            if job.next_fire_at and job.next_fire_at < taken_at:
                tx.backfills.forget(job.id, Forgotten(Loss.RESTORE, job.next_fire_at, taken_at))
            tx.jobs.save(jobs.rescheduled(tx, job, calendar))
