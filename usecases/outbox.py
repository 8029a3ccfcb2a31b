"""Putting events in the outbox, for each receiver that asked for them and no more often."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from oncegate.domain import alerts, payloads
from oncegate.domain.alerts import Alert
from oncegate.domain.conditions import Condition, ConditionKind
from oncegate.domain.deliveries import Delivery
from oncegate.domain.errors import Damaged
from oncegate.domain.executions import Execution
from oncegate.domain.jobs import Job
from oncegate.domain.receivers import AlertReceiver, EventType, GateEvent, Receiver, Webhook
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
    counts: Sequence[Condition] = ()
    if EventType.SUCCESS in events and (counts := _recover(tx, execution.job_id)):
        events = (EventType.RECOVERED, *events)
    quiet, repeated = _count(tx, execution.job_id, events[0], receivers)
    for position, receiver in enumerate(receivers):
        wanted = [event for event in events if event in receiver.on]
        source = execution.revision, position, execution.id
        if isinstance(receiver, Webhook):
            for event in wanted:
                _add(tx, receiver, event, payloads.of_execution(event, execution, tx.now), *source)
        elif wanted and not quiet:
            alert = alerts.of_execution(wanted[0], execution, tx.now).counting(*counts, *repeated)
            if receiver.output:
                alert = alert.with_output(_tail(tx, execution))
            _add(tx, receiver, wanted[0], alert.to_json(), *source)


def add_for_job(tx: Tx, job: Job, event: EventType, alert: Alert) -> None:
    """Announce something about a locked job that concerns none of its executions."""
    try:
        receivers = tx.jobs.definition(job.revision).notify
    except Damaged:
        return  # This must not hold up the checks of other jobs.
    quiet, repeated = _count(tx, job.id, event, receivers)
    for position, receiver in enumerate(receivers):
        if event not in receiver.on:
            continue
        if isinstance(receiver, Webhook):
            _add(tx, receiver, event, payloads.of_job(event, job, tx.now), job.revision, position)
        elif not quiet:
            _add(tx, receiver, event, alert.counting(*repeated).to_json(), job.revision, position)


def add_for_gate(tx: Tx, own: Sequence[AlertReceiver], event: GateEvent, alert: Alert) -> None:
    """Announce one of the gate's own events to *own*, the receivers in the setting `notify`."""
    for position, receiver in enumerate(own):
        _add(tx, receiver, event, alert.to_json(), None, position)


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


def _count(
    tx: Tx, job_id: int, event: EventType, receivers: Sequence[Receiver]
) -> tuple[bool, Sequence[Condition]]:
    """Count a trouble. Return whether people are spared its alert, and the count if it is news."""
    followed = any(
        isinstance(receiver, AlertReceiver) or EventType.RECOVERED in receiver.on
        for receiver in receivers
    )
    if not followed or (kind := _TROUBLES.get(event)) is None:
        return False, ()
    known = tx.conditions.lock(kind, str(job_id))
    ongoing = known if known and not known.expired(tx.now) else Condition(kind, str(job_id), tx.now)
    quiet = ongoing.quiet(tx.now)
    condition = ongoing.again() if quiet else ongoing.again().announced(tx.now)
    if kind is ConditionKind.SLOW:  # A success ends the other troubles, but a slow run succeeds.
        condition = replace(condition, expires_at=tx.now + _SLOWNESS_LASTS)
    (tx.conditions.save if known else tx.conditions.add)(condition)
    return quiet, [condition] if condition.occurrences > 1 else []


def _recover(tx: Tx, job_id: int) -> Sequence[Condition]:
    """Note a success, and return the troubles that it has ended."""
    if awaiting := tx.conditions.lock(ConditionKind.AWAITING_SUCCESS, str(job_id)):
        tx.conditions.save(replace(awaiting, since=tx.now, announced_at=None))
    kinds = ConditionKind.FAILING, ConditionKind.MISSING
    troubles = [found for kind in kinds if (found := tx.conditions.lock(kind, str(job_id)))]
    for trouble in troubles:
        tx.conditions.remove(trouble)
    return troubles


def _tail(tx: Tx, execution: Execution) -> str:
    """Secrets were masked before the output was stored."""
    start = max(execution.output_size - alerts.TAIL_BYTES, 0)
    chunks = tx.output.since(execution.id, start)
    data = b"".join(chunk.data[max(start - chunk.start, 0) :] for chunk in chunks)
    return data.decode(errors="replace")


def _add(
    tx: Tx,
    receiver: Receiver,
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
        destination=tx.deliveries.destination(receiver),
        payload=payload,
        created_at=tx.now,
        updated_at=tx.now,
        due_at=tx.now,
    )
    tx.deliveries.add(delivery)


def new_event_id() -> str:
    return f"msg_{secrets.token_hex(16)}"
