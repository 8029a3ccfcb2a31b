"""Trusts, their tokens, and the names of service accounts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from oncegate.adapters.sql import codec, matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.access import service_accounts, trust_tokens, trusts
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.trusts import Trust, TrustToken, Workload
from oncegate.domain.instants import to_millis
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

# Only the parsing of a row is cached. The row itself is read on every request.
_trust = lru_cache(1024)(
    reader(Trust, trusts, workload=lambda row: _workload(row["issuer"], row["claims"], row["jwks"]))
)
_columns = writer(Trust, trusts)
_token, _token_row = reader(TrustToken, trust_tokens), writer(TrustToken, trust_tokens)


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


class TrustTokens(Repository):
    def get(self, digest: bytes) -> TrustToken | None:
        return self.db.one(_token, _GET_TOKEN, digest=digest)

    def add(self, token: TrustToken) -> None:
        self.db.run(_ADD_TOKEN, **_token_row(token))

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


def _workload(issuer: str, claims: str, keys: str | None) -> Workload:
    return Workload(issuer, codec.decode(dict[str, frozenset[str]], claims), keys)


def _row(trust: Trust) -> dict[str, Any]:
    workload = trust.workload
    claims = codec.encode(workload.claims)
    return _columns(trust) | {"issuer": workload.issuer, "claims": claims, "jwks": workload.keys}
