"""The outbox."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories import sentences
from oncegate.adapters.sql.repositories.jobs import covered_by
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.alerts import deliveries
from oncegate.adapters.sql.schema.jobs import jobs, revisions
from oncegate.adapters.sql.statements import (
    SealingRepository,
    Statement,
    arg,
)
from oncegate.domain.access.grants import Grant
from oncegate.domain.alerts.deliveries import IN_FLIGHT, Delivery, Destination, Try
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.jobs.receivers import Receiver, ReceiverKind
from oncegate.domain.secret import Secret
from oncegate.ports import topics

c = deliveries.c
_PENDING, _LIMIT = c.due_at.is_not(None), sql.number("limit")


def _first_of_each_receiver() -> Select[Any]:
    """Select each receiver's first pending delivery, without reading the others.

    Each subquery reads one entry of the index. A join would let PostgreSQL scan the table.
    """
    keys = sql.distinct_values(c.receiver, _PENDING)
    first = select().where(_PENDING, c.receiver == keys.c.value).order_by(c.due_at).limit(1)
    kind, origin, due_at = (
        first.add_columns(column).correlate(keys).scalar_subquery().label(column.name)
        for column in (c.kind, c.origin, c.due_at)
    )
    heads = select(kind, origin, keys.c.value, due_at).where(keys.c.value.is_not(None))
    return heads.order_by(due_at)


_ADD = sql.inserting(deliveries)
_SAVE = sql.updating(deliveries, "id", "updated_at due_at attempts delivered_at error tries")
_LOCK = sql.locked(select(deliveries).where(c.id == arg("id")), deliveries)
_OF = Statement(
    select(deliveries).where(c.execution_id == arg("id")).order_by(c.created_at, c.webhook, c.event)
)
_WAITING = Statement(_first_of_each_receiver())
_DUE = select(deliveries).where(c.receiver == arg("receiver"), c.due_at <= arg("now"))
_TAKE_DUE = sql.locked(_DUE.order_by(c.due_at).limit(_LIMIT), deliveries, skip=True)
_UPDATED_AFTER = Statement(
    select(c.id).where(_PENDING, c.updated_at > arg("time")).order_by(c.updated_at).limit(_LIMIT)
)
_OLD = select(c.id).where(c.execution_id.is_(None), ~_PENDING, c.updated_at < arg("before"))
_PURGE = Statement(deliveries.delete().where(c.id.in_(_OLD.limit(_LIMIT))))

_delivery = reader(
    Delivery,
    deliveries,
    position="webhook",
    destination=lambda row: Destination.of_lane(
        ReceiverKind(row["kind"]), row["origin"], row["receiver"]
    ),
    error=lambda row: error_with_code(row["error"], row["tries"]),
    tries=lambda row: sentences.load(Try, "answer", row["tries"]),
)
_columns = writer(Delivery, deliveries, position="webhook")


class Deliveries(SealingRepository):
    def destination(self, receiver: Receiver) -> Destination:
        # A plain hash would let a reader of the database test guesses at a password in the URL.
        address = Secret(f"{receiver.kind} {receiver.address.value}")
        key = self._keyring.digest(self._keyring.newest(), address)[:16].hex()
        return Destination(receiver.kind, receiver.origin, key)

    def add(self, delivery: Delivery) -> None:
        self.db.run(_ADD, **_row(delivery))
        self.db.announce(topics.DELIVERIES)

    def save(self, delivery: Delivery) -> None:
        self.db.run(_SAVE, **_row(delivery))

    def requeue(self, delivery: Delivery) -> None:
        self.save(delivery)
        self.db.announce(topics.DELIVERIES)

    def lock(self, delivery_id: str) -> Delivery | None:
        return self.db.one(_delivery, _LOCK, id=delivery_id)

    def of(self, execution_id: str) -> Sequence[Delivery]:
        return [_delivery(row) for row in self.db.all(_OF, id=execution_id)]

    def waiting(self) -> Sequence[tuple[Destination, datetime]]:
        return [
            (Destination.of_lane(ReceiverKind(kind), origin, lane), from_millis(due_at))
            for kind, origin, lane, due_at in self.db.all(_WAITING)
        ]

    def take_due(self, destination: Destination, limit: int) -> Sequence[Delivery]:
        now = to_millis(self.db.now)
        rows = self.db.all(_TAKE_DUE, receiver=destination.lane, now=now, limit=limit)
        return [_delivery(row) for row in rows]

    def hasten_to(self, destination: Destination, limit: int) -> int:
        return self._hasten(c.receiver == destination.lane, limit)

    def hasten_of(self, tenant: str, grant: Grant | None, limit: int) -> int:
        granted = select(revisions.c.id).join(jobs).where(jobs.c.tenant == tenant)
        if grant is not None:
            granted = granted.where(covered_by(grant))
        return self._hasten(c.revision.in_(granted), limit)

    def hasten_own(self, limit: int) -> int:
        return self._hasten(c.revision.is_(None), limit)

    def _hasten(self, which: ColumnElement[bool], limit: int) -> int:
        now = to_millis(self.db.now)
        being_sent = c.due_at - c.updated_at == int(IN_FLIGHT.total_seconds() * 1000)
        paused = select(c.id).where(_PENDING, c.due_at > now, ~being_sent, which).limit(limit)
        chosen = c.id.in_(paused.with_for_update(skip_locked=True).correlate(None))
        change = deliveries.update().where(chosen).values(due_at=now, updated_at=now)
        self.db.announce(topics.DELIVERIES)
        return self.db.run(Statement(change))

    def updated_after(self, time: datetime, limit: int) -> Sequence[str]:
        return self.db.column(_UPDATED_AFTER, time=to_millis(time), limit=limit)

    def purge(self, before: datetime, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(before), limit=limit)


def error_with_code(error: str | None, tries: str) -> Any:
    """The error's column holds only text. If that is the last answer, the try has its code too."""
    tried = sentences.load(Try, "answer", tries) if error else ()
    return tried[-1].answer if tried and tried[-1].answer == error else error


def _row(delivery: Delivery) -> dict[str, Any]:
    return _columns(delivery) | {
        "event": str(delivery.event),
        "kind": delivery.kind.value,
        "origin": delivery.origin,
        "receiver": delivery.destination.lane,
        "error": delivery.error and str(delivery.error),
        "tries": sentences.dump(delivery.tries, "answer"),
    }
