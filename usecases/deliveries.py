"""Emptying the webhook outbox."""

from collections.abc import Sequence

from oncegate.domain.deliveries import Delivery
from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.instants import seconds_until
from oncegate.domain.jobs import Webhook
from oncegate.ports.courier import Courier
from oncegate.ports.store import Store, Tx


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


def deliver(store: Store, courier: Courier, delivery: Delivery, webhook: Webhook) -> bool:
    error = courier.send(webhook, delivery.id, delivery.payload)
    store.write(_settle, delivery, error)
    return error is None


def _settle(tx: Tx, taken: Delivery, error: str | None) -> None:
    present = tx.deliveries.lock(taken.id)
    if present is not None and present.attempts == taken.attempts:
        tx.deliveries.save(present.settle(error, tx.now))
