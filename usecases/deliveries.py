"""Emptying the webhook outbox."""

import secrets
from collections.abc import Sequence

from oncegate.domain.deliveries import Delivery, payload
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.executions import ENDINGS, Execution
from oncegate.domain.instants import seconds_until
from oncegate.domain.receivers import Webhook
from oncegate.domain.targets import origin
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx


def announce(tx: Tx, execution: Execution) -> None:
    """Put the end of *execution* in the outbox, in the commit that ends it."""
    try:
        webhooks = tx.jobs.definition(execution.revision).notify
    except Damaged:
        return  # no one can be told, but it must still be able to end
    for place, webhook in enumerate(webhooks):
        if ENDINGS[execution.status] in webhook.on:
            delivery = Delivery(
                id=f"msg_{secrets.token_hex(16)}",
                execution_id=execution.id,
                revision=execution.revision,
                webhook=place,
                origin=origin(webhook.url),
                payload=payload(execution),
                due_at=tx.now,
            )
            tx.deliveries.add(delivery)


def any_due(tx: Tx) -> bool:
    return seconds_until(tx.deliveries.next_due_at(), tx.now) == 0


def take_due(tx: Tx, limit: int) -> Sequence[tuple[Delivery, Webhook]]:
    taken = []
    for due in tx.deliveries.take_due(limit):
        delivery = due.take(tx.now)
        try:
            taken.append((delivery, tx.jobs.definition(due.revision).notify[due.webhook]))
        except (Damaged, PepperMissing) as error:
            delivery = delivery.settle(error.detail, tx.now)
        tx.deliveries.save(delivery)
    return taken


def deliver(store: Store, notifier: Notifier, delivery: Delivery, webhook: Webhook) -> bool:
    error = notifier.send(webhook, delivery.id, delivery.payload)
    store.write(_settle, delivery, error)
    return error is None


def _settle(tx: Tx, taken: Delivery, error: str | None) -> None:
    present = tx.deliveries.lock(taken.id)
    if present is not None and present.attempts == taken.attempts:
        tx.deliveries.save(present.settle(error, tx.now))
