"""The kinds of credential that open the service door, besides stored service tokens.

A kind in `KINDS` is admitted at the door, read again for every action, and listed among those
who can start a job.
"""

from collections.abc import Callable, Iterable, Iterator

from oncegate.domain import filters
from oncegate.domain.access.principals import Origin, ServicePrincipal
from oncegate.domain.access.tokens import Terms
from oncegate.domain.access.trusts import Trust
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.causes import Cause
from oncegate.domain.values import Frozen
from oncegate.ports.transaction import Tx


class Credential(Frozen):
    id: str
    account: str
    terms: Terms


class Kind(Frozen):
    cause: Cause
    """The kind's name, which is also the cause recorded on the executions that its callers start.
    """
    in_force: Callable[[Tx, str], Iterable[Credential]]
    """Lists a tenant's active credentials of this kind."""
    gave_out: Callable[[Tx, bytes], bool]
    """Whether this kind issued the token with this digest, even if it is no longer valid."""
    admit: Callable[[Tx, bytes, Origin], ServicePrincipal | None]
    """Returns the caller for the token with this digest, if it is valid from this origin."""


def trust_principal(trust: Trust, digest: bytes, origin: Origin) -> ServicePrincipal:
    access = trust.terms.scopes, trust.terms.grant, trust.terms.limits
    return ServicePrincipal(
        trust.tenant, trust.name, trust.id, *access, origin, cause=Cause.TRUST, exchanged=digest
    )


def _trusts_in_force(tx: Tx, tenant: str) -> Iterator[Credential]:
    for trust in tx.trusts.page(tenant, filters.Trusts(), EVERYTHING).records:
        if trust.revoked_at is None:
            yield Credential(trust.id, trust.name, trust.terms)


def _trust_gave_out(tx: Tx, digest: bytes) -> bool:
    return tx.trust_tokens.get(digest) is not None


def _admit_by_trust(tx: Tx, digest: bytes, origin: Origin) -> ServicePrincipal | None:
    token = tx.trust_tokens.get(digest)
    trust = tx.trusts.get(token.trust_id) if token and tx.now < token.expires_at else None
    return (
        trust_principal(trust, digest, origin) if trust and trust.admits(origin.address) else None
    )


KINDS = [Kind(Cause.TRUST, _trusts_in_force, _trust_gave_out, _admit_by_trust)]
