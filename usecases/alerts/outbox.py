"""Putting events in the outbox, for each receiver that asked for them and no more often."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from oncegate.domain.alerts import alerts, payloads
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.conditions import QUIET, STEADY, Condition, ConditionKind
from oncegate.domain.alerts.deliveries import Delivery, Destination
from oncegate.domain.errors import Damaged
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.receivers import (
    AlertReceiver,
    Ending,
    EventType,
    GateEvent,
    Receiver,
    Webhook,
)
from oncegate.domain.runs.executions import ENDINGS, Execution
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx

_TROUBLES = {
    EventType.FAILURE: ConditionKind.FAILING,
    EventType.MISSED: ConditionKind.MISSING,
    EventType.SLOW: ConditionKind.SLOW,
}
_SLOWNESS_LASTS = timedelta(days=1)


def add_for_execution(tx: Tx, execution: Execution, *events: EventType) -> None:
    """Announce what has happened to an execution whose job is locked.

    *events* are names for the one occurrence, the most telling first. A webhook gets each that it
    asked for. A person gets one alert, for the first that they asked for.
    """
    try:
        definition = tx.jobs.definition(execution.revision)
    except Damaged:
        return  # No one can be told, but the execution must still be able to end.
    receivers = definition.notify
    if not (receivers or definition.rules.expect_success_within):
        return
    job_id, zone = execution.job_id, definition.rules.timezone
    ended: Sequence[Condition] = ()
    if EventType.SUCCESS in events and (ended := _recover(tx, job_id)):
        events = (EventType.RECOVERED, *events)
    trouble = _count(tx, job_id, events[0], receivers)
    flapping = _flapping(tx, job_id, trouble, ended)
    for position, receiver in enumerate(receivers):
        wanted = [event for event in events if event in receiver.on]
        source = execution.revision, position, execution.id
        if isinstance(receiver, Webhook):
            for event in wanted:
                payload = payloads.of_execution(event, execution, tx.now)
                _add(tx, tx.deliveries.destination(receiver), event, payload, *source)
            continue
        if flapping and EventType.RECOVERED in wanted:
            wanted.remove(EventType.RECOVERED)
        if not wanted or (
            trouble and _spared(tx, flapping or trouble, receiver, execution.revision, position)
        ):
            continue
        alert = alerts.of_execution(wanted[0], execution, tx.now, zone, output=receiver.output)
        alert = alert.counting(zone, *ended, *_repeated(trouble))
        if trouble and flapping:
            alert = alerts.flapping(alert, execution.job_name, flapping, zone)
        if receiver.output:
            alert = _with_output(tx, alert, execution)
        destination = _lane(tx, receiver, execution.tenant, wanted[0])
        _add(tx, destination, wanted[0], alert.to_json(), *source)


def add_for_job(tx: Tx, job: Job, event: EventType, alert: Alert) -> None:
    """Announce something about a locked job that concerns none of its executions."""
    receivers = _receivers(tx, job)
    trouble = _count(tx, job.id, event, receivers)
    text = alert.counting(job.rules.timezone, *_repeated(trouble)).to_json()
    for position, receiver in enumerate(receivers):
        if event not in receiver.on:
            continue
        if isinstance(receiver, Webhook):
            payload = payloads.of_job(event, job, tx.now)
            _add(tx, tx.deliveries.destination(receiver), event, payload, job.revision, position)
        elif not (trouble and _spared(tx, trouble, receiver, job.revision, position)):
            _add(tx, _lane(tx, receiver, job.tenant, event), event, text, job.revision, position)


def end_flapping(tx: Tx, job: Job) -> None:
    """Forget a locked job's changes if it is steady, and tell people how its flapping ended."""
    changes = tx.conditions.lock(ConditionKind.FLAPPING, str(job.id))
    if changes is None or not changes.expired(tx.now):
        return
    tx.conditions.remove(changes)
    if not changes.flaps():
        return
    failing = tx.conditions.get(ConditionKind.FAILING, str(job.id)) is not None
    event = EventType.FAILURE if failing else EventType.RECOVERED
    text = alerts.steady(job, failing=failing).to_json()
    for position, receiver in enumerate(_receivers(tx, job)):
        if isinstance(receiver, AlertReceiver) and event in receiver.on:
            _add(tx, _lane(tx, receiver, job.tenant, event), event, text, job.revision, position)


def add_for_gate(tx: Tx, own: Sequence[AlertReceiver], event: GateEvent, alert: Alert) -> None:
    """Announce one of the gate's own events to *own*, the receivers in the setting `notify`."""
    for position, receiver in enumerate(own):
        _add(tx, tx.deliveries.destination(receiver), event, alert.to_json(), None, position)


def is_new(tx: Tx, kind: ConditionKind, subject: str, remember: timedelta) -> bool:
    """Note that a condition holds. Of all the nodes that see it, only one is told that it is new.

    It counts as new again once it has not been seen for as long as *remember*.
    """
    known = tx.conditions.lock(kind, subject)
    seen = Condition(kind, subject, tx.now, expires_at=tx.now + remember)
    if known is None:
        tx.conditions.add(seen)
        return True
    tx.conditions.save(seen if known.expired(tx.now) else replace(seen, since=known.since))
    return known.expired(tx.now)


def _receivers(tx: Tx, job: Job) -> Sequence[Receiver]:
    try:
        return tx.jobs.definition(job.revision).notify
    except Damaged:
        return ()  # This must not hold up the checks of other jobs.


def _count(
    tx: Tx, job_id: int, event: EventType, receivers: Sequence[Receiver]
) -> Condition | None:
    """Count the event and return its trouble, if it is one and a receiver follows it."""
    followed = any(
        isinstance(receiver, AlertReceiver) or EventType.RECOVERED in receiver.on
        for receiver in receivers
    )
    if not followed or (kind := _TROUBLES.get(event)) is None:
        return None
    # A success ends the other troubles, but a slow run succeeds.
    return _note(tx, kind, job_id, _SLOWNESS_LASTS if kind is ConditionKind.SLOW else None)


def _note(tx: Tx, kind: ConditionKind, job_id: int, lasts: timedelta | None) -> Condition:
    known = tx.conditions.lock(kind, str(job_id))
    ongoing = known if known and not known.expired(tx.now) else Condition(kind, str(job_id), tx.now)
    condition = replace(ongoing.again(), expires_at=tx.now + lasts if lasts else None)
    (tx.conditions.save if known else tx.conditions.add)(condition)
    return condition


def _repeated(trouble: Condition | None) -> Sequence[Condition]:
    return [trouble] if trouble and trouble.occurrences > 1 else []


def _flapping(
    tx: Tx, job_id: int, trouble: Condition | None, ended: Sequence[Condition]
) -> Condition | None:
    """Count a first failure or a recovery as a change. Return the changes if the job flaps."""
    if trouble and trouble.kind is ConditionKind.FAILING and trouble.occurrences > 1:
        changes = tx.conditions.get(ConditionKind.FLAPPING, str(job_id))
    elif any(each and each.kind is ConditionKind.FAILING for each in (trouble, *ended)):
        changes = _note(tx, ConditionKind.FLAPPING, job_id, STEADY)
    else:
        return None
    return changes if changes and changes.flaps() and not changes.expired(tx.now) else None


def _spared(
    tx: Tx, trouble: Condition, receiver: AlertReceiver, revision: int, position: int
) -> bool:
    """Whether the receiver was told of the trouble too lately for another alert. Else it is now.

    An alert that could not be sent has told no one, so an unreachable receiver is not spared. Nor
    is one of a job that was edited since, because the edit may have mended its address.
    """
    key = tx.deliveries.destination(receiver).key
    subject = f"{trouble.subject} {trouble.kind} {revision} {position}"
    told = tx.conditions.lock(ConditionKind.TOLD, subject)
    # What was said of an earlier trouble, before the job recovered, does not count.
    known = told and told.since == trouble.since and trouble.occurrences > 1 and told.quiet(tx.now)
    if known and not tx.conditions.get(ConditionKind.UNREACHABLE, key):
        return True
    renewed = Condition(ConditionKind.TOLD, subject, trouble.since, 0, tx.now, tx.now + QUIET)
    (tx.conditions.save if told else tx.conditions.add)(renewed)
    return False


def _recover(tx: Tx, job_id: int) -> Sequence[Condition]:
    """Note a success, and return the troubles that it has ended."""
    if awaiting := tx.conditions.lock(ConditionKind.AWAITING_SUCCESS, str(job_id)):
        tx.conditions.save(replace(awaiting, since=tx.now, announced_at=None))
    kinds = ConditionKind.FAILING, ConditionKind.MISSING
    troubles = [found for kind in kinds if (found := tx.conditions.lock(kind, str(job_id)))]
    for trouble in troubles:
        tx.conditions.remove(trouble)
    return troubles


def _with_output(tx: Tx, alert: Alert, execution: Execution) -> Alert:
    """A workflow prints nothing itself, so its alert shows the output of a step that failed."""
    path = []
    while execution.is_workflow:
        runs = tx.workflows.steps(execution.id).values()
        failed = [run.id for run in runs if ENDINGS.get(run.status) is Ending.FAILURE]
        if not failed or (step := tx.executions.get(min(failed))) is None:
            break
        execution = step
        path.append(step.step or step.job_name)
    return alert.with_output(_tail(tx, execution), "/".join(path) or None)


def _lane(tx: Tx, receiver: AlertReceiver, tenant: str, event: EventType) -> Destination:
    destination = tx.deliveries.destination(receiver)
    return replace(destination, tenant=tenant, urgent=event is EventType.APPROVAL)


def _tail(tx: Tx, execution: Execution) -> str:
    """Secrets were masked before the output was stored."""
    start = max(execution.output_size - alerts.TAIL_BYTES, 0)
    chunks = tx.output.since(execution.id, start)
    data = b"".join(chunk.data[max(start - chunk.start, 0) :] for chunk in chunks)
    return data.decode(errors="replace")


def _add(
    tx: Tx,
    destination: Destination,
    event: str,
    payload: str,
    revision: int | None,
    position: int,
    execution_id: str | None = None,
) -> None:
    delivery = Delivery(
        id=new_event_id(),
        event=event,
        execution_id=execution_id,
        revision=revision,
        position=position,
        destination=destination,
        payload=payload,
        created_at=tx.now,
        updated_at=tx.now,
        due_at=tx.now,
    )
    tx.deliveries.add(delivery)


def new_event_id() -> str:
    return f"msg_{secrets.token_hex(16)}"
