"""Exchanging a pipeline's ID token for a short service token."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.access import audit
from oncegate.domain.access.id_tokens import IdToken, IdTokenRefused
from oncegate.domain.access.principals import Origin, ServicePrincipal
from oncegate.domain.access.tokens import Meter
from oncegate.domain.access.trusts import TOKEN_LIFETIME, Trust, TrustToken
from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.domain.policy import Policy
from oncegate.domain.secret import Secret
from oncegate.domain.text import is_label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.issuers import Issuers
from oncegate.ports.limiter import Limiter
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import authentication
from oncegate.usecases.access.credentials import trust_principal

NO_AUDIENCE = "Trusts need the setting 'public_url', which an ID token must have as its audience."
_RECORDED_CLAIMS = "jti", "run_id", "pipeline_id", "actor", "user_login", "sha"


class ExchangeRequest(Frozen):
    id_token: Secret
    origin: Origin
    tenant: str | None = None
    trust: str | None = None


class Exchanged(Frozen):
    trust: Trust
    secret: Secret
    expires_at: datetime


async def exchange(
    store: Store,
    issuers: Issuers,
    limiter: Limiter,
    policy: Policy,
    audience: str | None,
    request: ExchangeRequest,
) -> Exchanged:
    """Verify an ID token and issue a short-lived service token.

    The caller is anonymous, so nothing is written or counted until the signature has been checked.
    An ID token may be reused until it expires, because a GitLab job or a pod gets only one.
    """
    token = IdToken.read(request.id_token)
    with token.named_in_refusals():
        candidates, entropy = await store.read_async(
            lambda tx: (_candidates(tx, token, audience, request), tx.random(32))
        )
        trust = _only(await _verified(issuers, token, candidates, request.origin))
        secret = trust.new_token(entropy)
        holder = trust_principal(trust, secret.sha256, request.origin)
        await limiter.hit_async(authentication.quota(holder, Meter.READ, policy))
        return await store.write_async(_issue, holder, secret, token)


def _candidates(
    tx: Tx, token: IdToken, audience: str | None, request: ExchangeRequest
) -> Sequence[Trust]:
    """The trusts that accept the token, provided that its signature is good."""
    trusts = [
        trust
        for trust in tx.trusts.active(token.issuer)
        if request.tenant in (None, trust.tenant) and request.trust in (None, trust.name)
    ]
    if not trusts:
        raise IdTokenRefused("no_trust")
    if audience is None:
        raise Misconfigured(NO_AUDIENCE)
    token.require_valid(audience, tx.now)
    mismatches = [_mismatch(trust, token, request.origin) for trust in trusts]
    if all(mismatches):
        raise IdTokenRefused(",".join(sorted(set(filter(None, mismatches)))))
    return [trust for trust, mismatch in zip(trusts, mismatches, strict=True) if not mismatch]


def _mismatch(trust: Trust, token: IdToken, origin: Origin) -> str | None:
    if claim := trust.workload.mismatch(token):
        return f"claim:{claim}"
    return None if trust.admits(origin.address) else "address"


async def _verified(
    issuers: Issuers, token: IdToken, trusts: Sequence[Trust], origin: Origin
) -> Sequence[Trust]:
    """Return the trusts whose own keys verify the token.

    Keys pinned in one never satisfy another.
    """
    verified: list[Trust] = []
    for keys in {trust.workload.keys for trust in trusts}:
        alike = [trust for trust in trusts if trust.workload.keys == keys]
        try:
            await issuers.verify(token, alike[0].workload.issuer, keys, origin.address)
        except IdTokenRefused:
            continue
        verified += alike
    return verified


def _only(trusts: Sequence[Trust]) -> Trust:
    if not trusts:
        raise IdTokenRefused("signature")
    if len(trusts) > 1:
        raise Invalid("The token matches several trusts; name one with 'tenant' and 'trust'.")
    return trusts[0]


def _issue(tx: Tx, holder: ServicePrincipal, secret: Secret, token: IdToken) -> Exchanged:
    trust = tx.trusts.lock(holder.key_id)
    if trust is None or not trust.admits(holder.origin.address):
        raise IdTokenRefused("no_trust")
    expires_at = tx.now + TOKEN_LIFETIME
    # Delete more tokens than are added, so that the table stays small even if no worker runs.
    tx.trust_tokens.purge(2)
    tx.trust_tokens.add(TrustToken(secret.sha256, trust.id, expires_at))
    tx.trusts.save(replace(trust, last_used_at=tx.now))
    facts = {"name": trust.name, "sub": token.subject} | {
        name: value for name in _RECORDED_CLAIMS for value in token.values(name) if is_label(value)
    }
    tx.audit.add(audit.event(holder, tx.now, "trust.exchange", trust.id, None, facts))
    return Exchanged(trust, secret, expires_at)
