"""Tokens, and the peppers that they depend on."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, and_, literal, select

from oncegate.adapters.sql import matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema import metadata
from oncegate.adapters.sql.schema.access import peppers, tokens
from oncegate.adapters.sql.schema.people import users
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.principals import PERSON
from oncegate.domain.access.tokens import (
    EXPIRING_WITHIN,
    Token,
    TokenStatus,
    start_of_key_id,
)
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.ports import topics

c = tokens.c
_BY_KEY = select(tokens).where(c.key_id == arg("key_id"))
_GET, _LOCK = Statement(_BY_KEY), sql.locked(_BY_KEY, tokens)
_ADD = sql.inserting(tokens)
_SAVE = sql.updating(tokens, "key_id", "terms expires_at revoked_at successor issuers")
_TOUCH = sql.updating(tokens, "key_id", "last_used_at")
_UNREVOKED = Statement(
    select(c.key_id)
    .where(c.tenant == arg("tenant"), c.account == arg("account"), c.revoked_at.is_(None))
    .order_by(c.created_at.desc())
)

# Only the parsing of a row is cached. The row itself is read on every request.
_token = lru_cache(1024)(reader(Token, tokens))
_row = writer(Token, tokens)


class Tokens(Repository):
    def get(self, key_id: str) -> Token | None:
        return self.db.one(_token, _GET, key_id=key_id)

    def lock(self, key_id: str) -> Token | None:
        return self.db.one(_token, _LOCK, key_id=key_id)

    def add(self, token: Token) -> None:
        self.db.run(_ADD, **_row(token))

    def save(self, token: Token) -> None:
        self.db.run(_SAVE, **_row(token))
        self.db.announce(topics.credential(token.key_id))

    def touch(self, key_id: str, now: datetime) -> None:
        self.db.run(_TOUCH, key_id=key_id, last_used_at=to_millis(now))

    def unrevoked(self, tenant: str, account: str) -> Sequence[str]:
        return self.db.column(_UNREVOKED, tenant=tenant, account=account)

    def issued_by(self, tenant: str, actor: str) -> Sequence[Token]:
        return self._active(tenant, c.issued_by == actor)

    def of_disabled_issuers(self, tenant: str, limit: int) -> Sequence[Token]:
        disabled = select(literal(PERSON) + users.c.name).where(~users.c.enabled)
        return self._active(tenant, c.issued_by.in_(disabled) & c.successor.is_(None), limit)

    def _active(
        self, tenant: str, condition: ColumnElement[bool], limit: int | None = None
    ) -> Sequence[Token]:
        # "+ 0" keeps SQLite from reading all the tenant's tokens through the index of a time.
        active = c.revoked_at.is_(None) & (c.expires_at + 0 > to_millis(self.db.now))
        rows = select(tokens).where(c.tenant == tenant, active, condition)
        rows = rows.order_by((c.created_at + 0).desc(), c.key_id).limit(limit)
        return [_token(row) for row in self.db.all(Statement(rows))]

    def page(self, tenant: str, where: filters.Tokens, paging: Paging) -> Page[Token]:
        now, conditions = to_millis(self.db.now), [c.tenant == tenant]
        active = and_(c.revoked_at.is_(None), c.expires_at > now)
        soon = c.expires_at <= to_millis(self.db.now + EXPIRING_WITHIN)
        statuses = {
            TokenStatus.ACTIVE: active,
            TokenStatus.EXPIRED: and_(c.revoked_at.is_(None), c.expires_at <= now),
            TokenStatus.REVOKED: c.revoked_at.is_not(None),
            filters.EXPIRING: and_(active, soon, c.successor.is_(None)),
        }
        if where.status is not None:
            conditions.append(statuses[where.status])
        if where.account is not None:
            conditions.append(c.account == where.account)
        order: list[ColumnElement[Any]] = [c.created_at.desc(), c.key_id.desc()]
        if where.sort == "name":
            order.insert(0, c.account)
        elif where.sort == "expiry":  # Those that have ended come last.
            order = [*([] if where.status else [active.desc()]), c.expires_at, c.key_id]
        if where.name is not None:
            found = matching.holds(self.db, c.account, where.name)
            if start := start_of_key_id(where.name):
                found |= matching.starts_with(self.db, c.key_id, start)
            conditions.append(found)
            if where.sort == "match":
                order.insert(0, matching.equals(self.db, c.account, where.name).desc())
        listing = Listing(select(tokens).order_by(*order), tokens, *conditions)
        return listing.page(self.db, _token, paging)


_KNOWN = Statement(select(peppers.c.id).order_by(peppers.c.seq))
_ADD_PEPPER = sql.inserting(peppers)


class Peppers(Repository):
    def known(self) -> Sequence[str]:
        return self.db.column(_KNOWN)

    def add(self, pepper_id: str) -> None:
        self.db.run(_ADD_PEPPER, id=pepper_id)

    def in_use(self, pepper_id: str) -> bool:
        """Any row that names it counts, unless the row is revoked or has expired."""
        for table in metadata.tables.values():
            if "pepper_id" not in table.c:
                continue
            rows = select(table.c.pepper_id).where(table.c.pepper_id == pepper_id).limit(1)
            if "expires_at" in table.c:
                rows = rows.where(table.c.expires_at > to_millis(self.db.now))
            if "revoked_at" in table.c:
                rows = rows.where(table.c.revoked_at.is_(None))
            if self.db.all(Statement(rows)):
                return True
        return False
