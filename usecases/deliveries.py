"""Announcing executions to their receivers, and emptying the outbox.

*own* is always the receivers in the setting `notify`, which hear of the gate's own events.
"""

from collections.abc import Sequence
from datetime import timedelta

from oncegate.domain import alerts
from oncegate.domain.conditions import Condition, ConditionKind
from oncegate.domain.deliveries import Budget, Delivery, DeliveryStatus, Destination, SendResult
from oncegate.domain.errors import Damaged, Misconfigured, PepperMissing
from oncegate.domain.executions import ENDINGS, Execution
from oncegate.domain.instants import seconds_until
from oncegate.domain.messages import message
from oncegate.domain.receivers import AlertReceiver, EventType, GateEvent, Receiver
from oncegate.domain.troubles import missed_its_slot
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import outbox

BATCH = 200
SWITCHED_OFF = message(
    "receiver_gone",
    "It was not sent, because the receiver has answered 410 Gone. "
    "A 'notify test' that it accepts switches it on again.",
)

_CLOCK_JITTER = timedelta(seconds=5)
_UNDELIVERED_LASTS = timedelta(days=1)


def announce(tx: Tx, execution: Execution) -> None:
    """Put the end of *execution* in the outbox, in the commit that ends it and locks its job."""
    events = [EventType(ENDINGS[execution.status])]
    if missed_its_slot(execution):
        events.insert(0, EventType.MISSED)
    outbox.add_for_execution(tx, execution, *events)


def announce_approval(tx: Tx, execution: Execution) -> None:
    """Say that *execution* waits for approval, in the commit that stores it."""
    outbox.add_for_execution(tx, execution, EventType.APPROVAL)


def seconds_until_due(tx: Tx, sending: Sequence[Destination] = ()) -> float | None:
    """How long until `take_due` has something to do, for a process that is *sending* these."""
    if tx.deliveries.updated_after(tx.now + _CLOCK_JITTER, 1):
        return 0
    budget = Budget(sending)
    times = (due_at for each, due_at in tx.deliveries.waiting() if budget.room(each) > 0)
    return seconds_until(next(times, None), tx.now)


def take_due(
    tx: Tx, limit: int, sending: Sequence[Destination] = (), own: Sequence[AlertReceiver] = ()
) -> Sequence[tuple[Delivery, Receiver]]:
    """Take deliveries to send, within each receiver's budget. It looks at *limit* at most."""
    _rewind(tx)
    budget, taken = Budget(sending), []
    for destination, due_at in tx.deliveries.waiting():
        if due_at > tx.now or not limit:
            break
        if (room := min(budget.room(destination), limit)) <= 0:
            continue
        for due in tx.deliveries.take_due(destination, room):
            limit -= 1
            if ready := _take(tx, due, own):
                budget.spend(destination)
                taken.append(ready)
    return taken


def deliver(
    store: Store,
    notifier: Notifier,
    delivery: Delivery,
    receiver: Receiver,
    own: Sequence[AlertReceiver] = (),
) -> SendResult:
    result = notifier.send(receiver, delivery.id, delivery.payload)
    store.write(_settle, delivery, receiver, result, own)
    return result


def _rewind(tx: Tx) -> None:
    """A delivery that was changed in the future shows that the clock has been set back."""
    for delivery_id in tx.deliveries.updated_after(tx.now + _CLOCK_JITTER, BATCH):
        if delivery := tx.deliveries.lock(delivery_id):
            tx.deliveries.save(delivery.rewind(tx.now))


def _take(tx: Tx, due: Delivery, own: Sequence[AlertReceiver]) -> tuple[Delivery, Receiver] | None:
    delivery = due.take(tx.now)
    try:
        receiver = _receiver(tx, due, own)
    except (Damaged, Misconfigured, PepperMissing) as error:
        _save(tx, delivery.settle(SendResult(False, error.detail), tx.now), own)
        return None
    if tx.conditions.get(ConditionKind.GONE, tx.deliveries.destination(receiver).key):
        tx.deliveries.save(due.give_up(SWITCHED_OFF, tx.now))
        return None
    tx.deliveries.save(delivery)
    return delivery, receiver


def _receiver(tx: Tx, delivery: Delivery, own: Sequence[AlertReceiver]) -> Receiver:
    if delivery.revision is not None:
        return tx.jobs.definition(delivery.revision).notify[delivery.position]
    # Settings are not stored, so the delivery goes to whatever now stands in its place.
    if delivery.position >= len(own):
        raise Misconfigured("This worker's setting 'notify' does not have the receiver.")
    return own[delivery.position]


def _settle(
    tx: Tx, taken: Delivery, receiver: Receiver, result: SendResult, own: Sequence[AlertReceiver]
) -> None:
    present = tx.deliveries.lock(taken.id)
    if present is None or present.attempts != taken.attempts or present.due_at is None:
        return  # This sender took too long, and another has taken over.
    _save(tx, present.settle(result, tx.now), own)
    key = tx.deliveries.destination(receiver).key
    if result.gone and not tx.conditions.get(ConditionKind.GONE, key):
        tx.conditions.add(Condition(ConditionKind.GONE, key, tx.now))


def _save(tx: Tx, delivery: Delivery, own: Sequence[AlertReceiver]) -> None:
    tx.deliveries.save(delivery)
    # Giving up one of the gate's own alerts is not announced, or the announcements would not end.
    if own and delivery.status is DeliveryStatus.FAILED and delivery.revision is not None:
        receiver = delivery.destination.key
        if outbox.is_new(tx, ConditionKind.UNDELIVERED, receiver, _UNDELIVERED_LASTS):
            outbox.add_for_gate(tx, own, GateEvent.UNDELIVERED, alerts.undelivered(delivery))
