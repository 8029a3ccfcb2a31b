"""Authenticating the short-lived tokens that trusts issue."""

from collections.abc import Iterator

from oncegate.domain import filters
from oncegate.domain.access.principals import Origin, ServicePrincipal
from oncegate.domain.access.trusts import Trust
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.causes import Cause
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.credentials import Credential, Kind


def principal(trust: Trust, digest: bytes, origin: Origin) -> ServicePrincipal:
    access = trust.terms.scopes, trust.terms.grant, trust.terms.limits
    return ServicePrincipal(
        trust.tenant, trust.name, trust.id, *access, origin, cause=Cause.TRUST, exchanged=digest
    )


def _in_force(tx: Tx, tenant: str) -> Iterator[Credential]:
    for trust in tx.trusts.page(tenant, filters.Trusts(), EVERYTHING).records:
        if trust.revoked_at is None:
            yield Credential(trust.id, trust.name, trust.terms)


def _gave_out(tx: Tx, digest: bytes) -> bool:
    return tx.trust_tokens.get(digest) is not None


def _admit(tx: Tx, digest: bytes, origin: Origin) -> ServicePrincipal | None:
    token = tx.trust_tokens.get(digest)
    trust = tx.trusts.get(token.trust_id) if token and tx.now < token.expires_at else None
    return principal(trust, digest, origin) if trust and trust.admits(origin.address) else None


KIND = Kind(Cause.TRUST, _in_force, _gave_out, _admit)
