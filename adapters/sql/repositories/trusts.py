"""Trusts, their tokens, and the names of service accounts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import codec, matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.trusts import service_accounts, trust_tokens, trusts
from oncegate.adapters.sql.statements import Listing, Repository, Row, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.tokens import Terms
from oncegate.domain.access.trusts import Trust, TrustToken, Workload
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.causes import Cause
from oncegate.ports import topics

c = trusts.c
_BY_ID = select(trusts).where(c.id == arg("id"))
_GET, _LOCK = Statement(_BY_ID), sql.locked(_BY_ID, trusts)
_NAMED = Statement(
    select(trusts)
    .where(c.tenant == arg("tenant"), c.name == arg("name"))
    .order_by(c.revoked_at.is_not(None), c.created_at.desc())
    .limit(1)
)
_ACTIVE = Statement(select(trusts).where(c.issuer == arg("issuer"), c.revoked_at.is_(None)))
_ANY_ACTIVE = Statement(select(c.id).where(c.revoked_at.is_(None)).limit(1))
_ADD = sql.inserting(trusts)
_SAVE = sql.updating(trusts, "id", "revoked_at last_used_at")

_named = by_name(trusts)


class Trusts(Repository):
    def get(self, trust_id: str) -> Trust | None:
        return self.db.one(_trust, _GET, id=trust_id)

    def lock(self, trust_id: str) -> Trust | None:
        return self.db.one(_trust, _LOCK, id=trust_id)

    def named(self, tenant: str, name: str) -> Trust | None:
        return self.db.one(_trust, _NAMED, tenant=tenant, name=name)

    def active(self, issuer: str) -> Sequence[Trust]:
        return [_trust(row) for row in self.db.all(_ACTIVE, issuer=issuer)]

    def any_active(self) -> bool:
        return bool(self.db.all(_ANY_ACTIVE))

    def add(self, trust: Trust) -> None:
        self.db.run(_ADD, **_row(trust))

    def save(self, trust: Trust) -> None:
        self.db.run(_SAVE, **_row(trust))
        if trust.revoked_at is not None:
            self.db.announce(topics.credential(trust.id))

    def page(self, tenant: str, where: filters.Trusts, paging: Paging) -> Page[Trust]:
        conditions = [c.tenant == tenant, *matching.name_and_status(self.db, trusts, where)]
        order = *([c.name] if where.sort == "name" else []), c.created_at.desc(), c.id.desc()
        listing = Listing(select(trusts).order_by(*order), trusts, *conditions)
        return listing.page(self.db, _trust, paging)


_GET_TOKEN = Statement(select(trust_tokens).where(trust_tokens.c.digest == arg("digest")))
_ADD_TOKEN = sql.inserting(trust_tokens)
_PURGE_TOKENS = sql.purging(trust_tokens, "digest", "expires_at")

_named_token = by_name(trust_tokens)


class TrustTokens(Repository):
    def get(self, digest: bytes) -> TrustToken | None:
        return self.db.one(_token, _GET_TOKEN, digest=digest)

    def add(self, token: TrustToken) -> None:
        expires_at = to_millis(token.expires_at)
        self.db.run(_ADD_TOKEN, digest=token.digest, trust_id=token.trust_id, expires_at=expires_at)

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE_TOKENS, before=to_millis(self.db.now), limit=limit)


a = service_accounts.c
_KIND = Statement(select(a.kind).where(a.tenant == arg("tenant"), a.name == arg("name")))
_ADD_ACCOUNT = sql.inserting(service_accounts)


class ServiceAccounts(Repository):
    def reserve(self, tenant: str, name: str, kind: Cause) -> Cause:
        if taken := self.db.column(_KIND, tenant=tenant, name=name):
            return Cause(taken[0])
        self.db.run(_ADD_ACCOUNT, tenant=tenant, name=name, kind=kind.value)
        return kind


@lru_cache(1024)  # It remembers how a row parses. The row itself is read on every request.
def _trust(values: Row) -> Trust:
    row = _named(values)
    return Trust(
        id=row["id"],
        tenant=row["tenant"],
        name=row["name"],
        workload=Workload(
            row["issuer"], codec.decode(dict[str, frozenset[str]], row["claims"]), row["jwks"]
        ),
        terms=codec.decode(Terms, row["terms"]),
        created_at=from_millis(row["created_at"]),
        revoked_at=sql.instant(row["revoked_at"]),
        last_used_at=sql.instant(row["last_used_at"]),
    )


def _row(trust: Trust) -> dict[str, Any]:
    return {
        "id": trust.id,
        "tenant": trust.tenant,
        "name": trust.name,
        "issuer": trust.workload.issuer,
        "claims": codec.encode(dict(trust.workload.claims)),
        "jwks": trust.workload.keys,
        "terms": codec.encode(trust.terms),
        "created_at": to_millis(trust.created_at),
        "revoked_at": sql.millis(trust.revoked_at),
        "last_used_at": sql.millis(trust.last_used_at),
    }


def _token(values: Row) -> TrustToken:
    row = _named_token(values)
    return TrustToken(row["digest"], row["trust_id"], from_millis(row["expires_at"]))
