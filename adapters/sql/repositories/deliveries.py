"""The webhook outbox."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.deliveries import deliveries
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain.deliveries import Delivery
from oncegate.domain.instants import to_millis

c = deliveries.c
_ADD = sql.inserting(deliveries)
_SAVE = sql.updating(deliveries, "id", "due_at attempts delivered_at error")
_LOCK = sql.locked(select(deliveries).where(c.id == arg("id")), deliveries)
_OF = Statement(select(deliveries).where(c.execution_id == arg("id")).order_by(c.webhook))
_DUE = select(deliveries).where(c.due_at <= arg("now")).order_by(c.due_at)
_TAKE_DUE = sql.locked(_DUE.limit(sql.number("limit")), deliveries, skip=True)
_NEXT = Statement(select(func.min(c.due_at)).where(c.due_at.is_not(None)))


class Deliveries(Repository):
    def add(self, delivery: Delivery) -> None:
        self.db.run(_ADD, **_row(delivery))

    def save(self, delivery: Delivery) -> None:
        self.db.run(_SAVE, **_row(delivery))

    def lock(self, delivery_id: str) -> Delivery | None:
        return self.db.one(_delivery, _LOCK, id=delivery_id)

    def of(self, execution_id: str) -> Sequence[Delivery]:
        return [_delivery(row) for row in self.db.all(_OF, id=execution_id)]

    def take_due(self, limit: int) -> Sequence[Delivery]:
        rows = self.db.all(_TAKE_DUE, now=to_millis(self.db.now), limit=limit)
        return [_delivery(row) for row in rows]

    def next_due_at(self) -> datetime | None:
        return sql.instant(self.db.column(_NEXT)[0])


def _delivery(row: Row) -> Delivery:
    delivery_id, execution_id, revision, webhook, origin, payload, *state = row
    due, attempts, delivered, error = state
    progress = sql.instant(due), attempts, sql.instant(delivered), error
    return Delivery(delivery_id, execution_id, revision, webhook, origin, payload, *progress)


def _row(delivery: Delivery) -> dict[str, Any]:
    times = {"due_at": delivery.due_at, "delivered_at": delivery.delivered_at}
    return asdict(delivery) | {name: sql.millis(time) for name, time in times.items()}
