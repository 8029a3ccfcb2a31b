"""Announcing executions to their receivers, and sending what is in the outbox.

Throughout, *own* means the receivers in the setting `notify`, which get the gate's own alerts.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

from oncegate.domain.alerts import alerts
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.alerts.deliveries import (
    FEW,
    GAPS,
    MOST_DIGESTED,
    Budget,
    Delivery,
    DeliveryStatus,
    Destination,
    SendResult,
)
from oncegate.domain.alerts.failing_jobs import missed_its_slot
from oncegate.domain.errors import Damaged, Misconfigured, PepperMissing
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs.receivers import (
    AlertReceiver,
    EventType,
    GateEvent,
    Receiver,
    ReceiverKind,
)
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import ENDINGS, Execution
from oncegate.domain.values import Frozen
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.alerts import outbox

BATCH = 200
MOST_HASTENED = 5000
"""The most deliveries that one request makes due, so that it holds the write lock only briefly."""
SWITCHED_OFF = message(
    "receiver_gone",
    "It was not sent, because the receiver has answered 410 Gone. "
    "Sending resumes once the receiver accepts a 'notify test'.",
)

_CLOCK_JITTER = timedelta(seconds=5)
_UNDELIVERED_LASTS = timedelta(days=1)
_UNREACHABLE_LASTS = timedelta(days=2)


class Dispatch(Frozen, dict=True):
    """One message: a delivery, or a digest of several alerts that succeed or fail together."""

    deliveries: Sequence[Delivery]

    @property
    def first(self) -> Delivery:
        return self.deliveries[0]

    @property
    def destination(self) -> Destination:
        return self.first.destination

    @cached_property
    def payload(self) -> str:
        alone = len(self.deliveries) == 1
        return self.first.payload if alone else alerts.digest(self.deliveries).to_json()


def announce(tx: Tx, execution: Execution) -> None:
    """Add the end of *execution* to the outbox.

    Call it in the commit that ends it, with its job locked.
    """
    events = [EventType(ENDINGS[execution.status])]
    if missed_its_slot(execution):
        events.insert(0, EventType.MISSED)
    outbox.add_for_execution(tx, execution, *events)


def announce_approval(tx: Tx, execution: Execution) -> None:
    """Add an approval request to the outbox. Call it in the commit that stores *execution*."""
    outbox.add_for_execution(tx, execution, EventType.APPROVAL)


def seconds_until_due(tx: Tx, sending: Sequence[Destination] = ()) -> float | None:
    """Return the seconds until `take_due` has work.

    *sending* lists this process's sends in flight.
    """
    if tx.deliveries.updated_after(tx.now + _CLOCK_JITTER, 1):
        return 0
    budget = Budget(sending)
    times = (
        _ready_at(tx, each, due) for each, due in tx.deliveries.waiting() if budget.room(each) > 0
    )
    return seconds_until(min(times, default=None), tx.now)


def take_due(
    tx: Tx, limit: int, sending: Sequence[Destination] = (), own: Sequence[AlertReceiver] = ()
) -> Sequence[tuple[Dispatch, Receiver]]:
    """Take messages to send, within each receiver's budget, until *limit* deliveries are taken."""
    _rewind(tx)
    budget, taken = Budget(sending), []
    due = [each for each, due_at in tx.deliveries.waiting() if due_at <= tx.now]
    # Send approvals first. Sort paced lanes by name, so that every node locks them in one order.
    due.sort(key=lambda each: (not each.urgent, each.lane if each.paced else ""))
    for destination in due:
        if (room := min(budget.room(destination), limit)) <= 0:
            continue
        if destination.kind is ReceiverKind.ALERT:
            groups = [_alerts_for_one_message(tx, destination)]
        else:
            groups = [[each] for each in tx.deliveries.take_due(destination, room)]
        for group in filter(None, groups):
            limit -= len(group)
            if ready := _take(tx, group, own):
                budget.spend(destination)
                taken.append(ready)
    return taken


def deliver(
    store: Store,
    notifier: Notifier,
    dispatch: Dispatch,
    receiver: Receiver,
    own: Sequence[AlertReceiver] = (),
) -> SendResult:
    result = notifier.send(receiver, dispatch.first.id, dispatch.payload)
    store.write(_settle, dispatch, receiver, result, own)
    return result


def release(tx: Tx, key: str) -> int:
    """Make all retries to the receiver *key* due now, because it works again.

    Returns their count.
    """
    if unreachable := tx.conditions.lock(ConditionKind.UNREACHABLE, key):
        tx.conditions.remove(unreachable)
    released = 0
    for destination, _ in tx.deliveries.waiting():
        if destination.key == key:
            released += tx.deliveries.hasten_to(destination, MOST_HASTENED - released)
    end_gaps(tx, lambda destination: destination.key == key)
    return released


def end_gaps(tx: Tx, chosen: Callable[[Destination], bool]) -> None:
    """Clear the pacing of the *chosen* lanes, so that each sends its next alert at once."""
    for lane in sorted(each.lane for each, _ in tx.deliveries.waiting() if chosen(each)):
        if pace := tx.conditions.lock(ConditionKind.PACED, lane):
            tx.conditions.remove(pace)


def _ready_at(tx: Tx, destination: Destination, due_at: datetime) -> datetime:
    if not destination.paced or due_at > tx.now:
        return due_at
    return _gap_end(tx.conditions.get(ConditionKind.PACED, destination.lane), tx.now)


def _gap_end(pace: Condition | None, now: datetime) -> datetime:
    """Return when a paced lane may send again. A pause that began in the future is ignored."""
    ongoing = pace and pace.since <= now + _CLOCK_JITTER and pace.expires_at
    return max(ongoing, now) if ongoing else now


def _alerts_for_one_message(tx: Tx, destination: Destination) -> Sequence[Delivery]:
    """Take the alerts for a lane's next message, and start the pause that follows it.

    The first few alerts of a burst are sent singly. Later ones are merged into a digest.
    """
    pace = tx.conditions.lock(ConditionKind.PACED, destination.lane) if destination.paced else None
    if _gap_end(pace, tx.now) > tx.now:
        return []
    due = tx.deliveries.take_due(destination, MOST_DIGESTED)
    if not due:
        return []
    # The burst continues if the oldest alert fell due during the last pause.
    waited = pace and pace.expires_at and (due[0].due_at or tx.now) < pace.expires_at
    earlier = pace.occurrences if pace and waited else 0
    if not due[0].digestible or (len(due) <= FEW and earlier < FEW):
        chosen = due[:1]
    else:
        chosen = [each for each in due if each.digestible]
    if destination.paced and due[0].digestible and len(chosen) < MOST_DIGESTED:
        until = tx.now + GAPS[min(earlier, len(GAPS) - 1)]
        gap = Condition(ConditionKind.PACED, destination.lane, tx.now, earlier + 1, None, until)
        (tx.conditions.save if pace else tx.conditions.add)(gap)
    return chosen


def _rewind(tx: Tx) -> None:
    """Reschedule deliveries whose `updated_at` is in the future, because the clock was set back."""
    for delivery_id in tx.deliveries.updated_after(tx.now + _CLOCK_JITTER, BATCH):
        if delivery := tx.deliveries.lock(delivery_id):
            tx.deliveries.save(delivery.rewind(tx.now))


def _take(
    tx: Tx, due: Sequence[Delivery], own: Sequence[AlertReceiver]
) -> tuple[Dispatch, Receiver] | None:
    """Mark *due* as being sent, and return it with its receiver, or None if it cannot be sent.

    All the deliveries have the same address, so the first one's receiver is used.
    """
    try:
        receiver = _receiver(tx, due[0], own)
    except (Damaged, Misconfigured, PepperMissing) as error:
        _save(tx, due[0].take(tx.now).settle(SendResult(False, error.detail), tx.now), own)
        return None
    gone = tx.conditions.get(ConditionKind.GONE, tx.deliveries.destination(receiver).key)
    changed = [each.give_up(SWITCHED_OFF, tx.now) if gone else each.take(tx.now) for each in due]
    for delivery in changed:
        tx.deliveries.save(delivery)
    return None if gone else (Dispatch(changed), receiver)


def _receiver(tx: Tx, delivery: Delivery, own: Sequence[AlertReceiver]) -> Receiver:
    if delivery.revision is not None:
        return tx.jobs.definition(delivery.revision).notify[delivery.position]
    # Settings are not versioned, so use the receiver that is now at this index of `notify`.
    if delivery.position >= len(own):
        raise Misconfigured(
            message(
                "receiver_not_set", "This worker's setting 'notify' does not have the receiver."
            )
        )
    return own[delivery.position]


def _settle(
    tx: Tx, dispatch: Dispatch, receiver: Receiver, result: SendResult, own: Sequence[AlertReceiver]
) -> None:
    # Skip a delivery that another sender has taken over because this one was too slow.
    held = [
        present
        for taken in dispatch.deliveries
        if (present := tx.deliveries.lock(taken.id))
        and present.attempts == taken.attempts
        and present.due_at is not None
    ]
    if not held:
        return
    for delivery in held:
        _save(tx, delivery.settle(result, tx.now), own)
    key = tx.deliveries.destination(receiver).key
    if result.gone and not tx.conditions.get(ConditionKind.GONE, key):
        tx.conditions.add(Condition(ConditionKind.GONE, key, tx.now))
    if receiver.kind is ReceiverKind.WEBHOOK:
        return
    if not result.delivered:
        outbox.is_new(tx, ConditionKind.UNREACHABLE, key, _UNREACHABLE_LASTS)
    elif tx.conditions.get(ConditionKind.UNREACHABLE, key):
        release(tx, key)


def _save(tx: Tx, delivery: Delivery, own: Sequence[AlertReceiver]) -> None:
    tx.deliveries.save(delivery)
    # Alert about an abandoned delivery, unless it is one of the gate's own alerts, which would
    # loop.
    if own and delivery.status is DeliveryStatus.FAILED and delivery.revision is not None:
        receiver = delivery.destination.key
        if outbox.is_new(tx, ConditionKind.UNDELIVERED, receiver, _UNDELIVERED_LASTS):
            outbox.add_for_gate(tx, own, GateEvent.UNDELIVERED, alerts.undelivered(delivery))


def receiver_name(tx: Tx, revision: int | None, position: int) -> str | None:
    """Return a receiver's name.

    An unreadable definition gives None, so its deliveries still show.
    """
    with suppress(Damaged, PepperMissing):
        if revision is not None:
            return tx.jobs.definition(revision).notify[position].name
    return None
