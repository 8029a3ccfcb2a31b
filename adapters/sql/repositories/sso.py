"""Identities from single sign-on, and the states of finished sign-ins."""

from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader
from oncegate.adapters.sql.schema.people import identities, spent_states
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.people.sso import Identity

c = identities.c
_LOCK = sql.locked(
    select(identities).where(c.issuer == arg("issuer"), c.subject == arg("subject")), identities
)
_ADD = sql.inserting(identities)
_SAVE = sql.updating(identities, "user_id", "decision")

_identity = reader(Identity, identities)


class Identities(Repository):
    def lock(self, issuer: str, subject: str) -> Identity | None:
        return self.db.one(_identity, _LOCK, issuer=issuer, subject=subject)

    def add(self, identity: Identity) -> None:
        self.db.run(_ADD, **asdict(identity))

    def save(self, identity: Identity) -> None:
        self.db.run(_SAVE, **asdict(identity))

    def outdated(self, decisions: Collection[bytes], limit: int) -> Sequence[Identity]:
        others = (c.decision != decision for decision in decisions)
        rows = select(identities).where(c.decision.is_not(None), *others)
        return [_identity(row) for row in self.db.all(Statement(rows.limit(limit)))]


_SPENT = Statement(select(spent_states.c.digest).where(spent_states.c.digest == arg("digest")))
_SPEND = sql.inserting(spent_states)
_PURGE = sql.purging(spent_states, "digest", "expires_at")


class SpentStates(Repository):
    def has(self, digest: bytes) -> bool:
        return bool(self.db.all(_SPENT, digest=digest))

    def add(self, digest: bytes, expires_at: datetime) -> None:
        self.db.run(_SPEND, digest=digest, expires_at=to_millis(expires_at))

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(self.db.now), limit=limit)
