"""The events that hooks remember, and each hook's log of deliveries."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, select, tuple_

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.repositories import sentences
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.hooks import hook_deliveries, hook_receipts, hooks
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.hooks.hook_deliveries import (
    DeliveryOutcome,
    HookDelivery,
    HookReceipt,
    Verdict,
)
from oncegate.domain.instants import to_millis

d, r = hook_deliveries.c, hook_receipts.c


def _purging(receipts: Select[Any]) -> Statement:
    # An expired receipt can be renewed at any moment, so the batch is locked as it is chosen.
    batch = receipts.limit(sql.number("limit")).with_for_update(skip_locked=True)
    return Statement(hook_receipts.delete().where(tuple_(r.hook_id, r.digest).in_(batch)))


_BY_KEY = select(hook_receipts).where(r.hook_id == arg("hook_id"), r.digest == arg("digest"))
_RECEIPT, _LOCK_RECEIPT = Statement(_BY_KEY), sql.locked(_BY_KEY, hook_receipts)
_ADD_RECEIPT = sql.inserting(hook_receipts)
_SAVE_RECEIPT = sql.updating(hook_receipts, "hook_id digest", "event started expires_at")
_REVOKED = select(hooks.c.id).where(hooks.c.revoked_at.is_not(None))
_PURGE_EXPIRED = _purging(select(r.hook_id, r.digest).where(r.expires_at <= arg("now")))
_PURGE_REVOKED = _purging(select(r.hook_id, r.digest).where(r.hook_id.in_(_REVOKED)))

_ADD = sql.inserting(hook_deliveries)
_NEWEST_FIRST = select(hook_deliveries).order_by(d.seq.desc())
_LATEST = Statement(_NEWEST_FIRST.where(d.hook_id == arg("hook_id")).limit(sql.number("limit")))
_logged = hook_deliveries.alias("logged")
_LAST = select(_logged.c.seq).where(_logged.c.hook_id == hooks.c.id).order_by(_logged.c.seq.desc())
_REFUSED = sql.constant(DeliveryOutcome.REFUSED)
# The first verdict is the delivery's outcome.
_LAST_FOR_A_JOB = _LAST.where(
    JsonField(_logged.c.verdicts, 0, "outcome").in_(
        [sql.constant(DeliveryOutcome.STARTED), _REFUSED]
    ),
    JsonField(_logged.c.verdicts, 0, "job").is_not(None),
)
_DECISIVE = [each.limit(1).correlate(hooks).scalar_subquery() for each in (_LAST, _LAST_FOR_A_JOB)]
_REFUSALS = Statement(
    select(hook_deliveries)
    .join_from(hooks, hook_deliveries, d.seq.in_(_DECISIVE))
    .where(hooks.c.tenant == arg("tenant"), hooks.c.revoked_at.is_(None))
    .where(JsonField(d.verdicts, 0, "outcome") == _REFUSED)
    .order_by(hooks.c.name, d.seq.desc())
)
_OF_HOOK = select(d.seq).where(d.hook_id == arg("hook_id")).correlate(None)
_FIRST_SURPLUS = _OF_HOOK.order_by(d.seq.desc()).limit(1).offset(sql.number("keep"))
_SURPLUS = _OF_HOOK.where(d.seq <= _FIRST_SURPLUS.scalar_subquery())
# Deliveries to one hook must not wait for each other over the same old line.
_TRIM = Statement(
    hook_deliveries.delete().where(d.seq.in_(_SURPLUS.with_for_update(skip_locked=True)))
)
_OLDEST = select(d.seq).order_by(d.seq).limit(sql.number("limit"))
_PURGE = Statement(hook_deliveries.delete().where(d.seq.in_(_OLDEST), d.time < arg("before")))

_receipt = reader(HookReceipt, hook_receipts, key="digest")
_receipt_row = writer(HookReceipt, hook_receipts, key="digest")
_delivery = reader(
    HookDelivery,
    hook_deliveries,
    verdicts=lambda row: list(sentences.load(Verdict, "reason", row["verdicts"])),
)


_row = writer(HookDelivery, hook_deliveries)


class HookDeliveries(Repository):
    def lock_receipt(self, hook_id: str, key: bytes) -> HookReceipt | None:
        # Most events are new. They have no row to lock, and without a lock they can share a commit.
        if not self.db.all(_RECEIPT, hook_id=hook_id, digest=key):
            return None
        return self.db.one(_receipt, _LOCK_RECEIPT, hook_id=hook_id, digest=key)

    def add_receipt(self, receipt: HookReceipt) -> None:
        self.db.run(_ADD_RECEIPT, **_receipt_row(receipt))

    def save_receipt(self, receipt: HookReceipt) -> None:
        self.db.run(_SAVE_RECEIPT, **_receipt_row(receipt))

    def add(self, delivery: HookDelivery, keep: int) -> None:
        verdicts = sentences.dump(delivery.verdicts, "reason")
        self.db.run(_ADD, **_row(delivery) | {"verdicts": verdicts})
        self.db.run_before_commit(_TRIM, hook_id=delivery.hook_id, keep=keep)

    def latest(self, hook_id: str, limit: int) -> Sequence[HookDelivery]:
        return [_delivery(row) for row in self.db.all(_LATEST, hook_id=hook_id, limit=limit)]

    def standing_refusals(self, tenant: str) -> Sequence[HookDelivery]:
        return [_delivery(row) for row in self.db.all(_REFUSALS, tenant=tenant)]

    def purge(self, before: datetime, limit: int) -> int:
        return (
            self.db.run(_PURGE, before=to_millis(before), limit=limit)
            + self.db.run(_PURGE_EXPIRED, now=to_millis(self.db.now), limit=limit)
            + self.db.run(_PURGE_REVOKED, limit=limit)
        )
