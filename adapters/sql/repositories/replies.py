"""The answers of a host's idempotent routes."""

from datetime import datetime
from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.access import replies
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.access.host_replies import IdempotencyRecord
from oncegate.domain.instants import to_millis

c = replies.c
_ADD = sql.inserting(replies)
_SAVE = sql.updating(
    replies, "slot", "fingerprint holder state lease_ends_at expires_at pepper_id sealed"
)
_LOCK = sql.locked(select(replies).where(c.slot == arg("slot")), replies)
_REMOVE = Statement(replies.delete().where(c.slot == arg("slot")))
_EXTEND = Statement(
    replies.update()
    .where(c.lease_ends_at < arg("until"))
    .values(lease_ends_at=arg("until"), expires_at=c.expires_at - c.lease_ends_at + arg("until"))
)
_EXPIRED = select(c.slot).where(c.expires_at <= arg("now")).limit(sql.number("limit"))
# An expired row can be taken for a new run at any moment, so the batch is locked as it is chosen.
_PURGE = Statement(replies.delete().where(c.slot.in_(_EXPIRED.with_for_update(skip_locked=True))))

_reply = reader(
    IdempotencyRecord,
    replies,
    key_digest=lambda row: row["slot"],
    sealed=lambda row: None if row["sealed"] is None else (row["pepper_id"], row["sealed"]),
)
_columns = writer(IdempotencyRecord, replies)


class Replies(Repository):
    def lock(self, key_digest: bytes) -> IdempotencyRecord | None:
        return self.db.one(_reply, _LOCK, slot=key_digest)

    def add(self, reply: IdempotencyRecord) -> None:
        self.db.run(_ADD, **_row(reply))

    def save(self, reply: IdempotencyRecord) -> None:
        self.db.run(_SAVE, **_row(reply))

    def remove(self, key_digest: bytes) -> None:
        self.db.run(_REMOVE, slot=key_digest)

    def extend_leases(self, until: datetime) -> None:
        self.db.run(_EXTEND, until=to_millis(until))

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE, now=to_millis(self.db.now), limit=limit)


def _row(reply: IdempotencyRecord) -> dict[str, Any]:
    pepper_id, sealed = reply.sealed or (None, None)
    return _columns(reply) | {"slot": reply.key_digest, "pepper_id": pepper_id, "sealed": sealed}
