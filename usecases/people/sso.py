"""Signing in at an identity provider, by OpenID Connect's code flow with PKCE.

The browser holds the state, nonce and verifier in a ticket, so a visit stores nothing. Only a
sign-in that succeeds leaves a row, which keeps its state from being used again.
"""

import hmac
from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.access.id_tokens import IdToken, IdTokenRefused, provider_error
from oncegate.domain.access.principals import Origin
from oncegate.domain.people.sso import (
    ATTEMPT_LIFETIME,
    AttemptInvalid,
    Denial,
    NotAdmitted,
    SingleSignOn,
)
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import Frozen, replace
from oncegate.ports.issuers import CodeRequest, Issuers, Redeemed
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Limiter, Quota
from oncegate.ports.randomness import Random
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.people import identities, logins, tickets

CALLBACKS_A_MINUTE = 300
"""The rate limit for each address, because every callback sends a request to the provider."""

_PURPOSE = "single sign-on"


class RelyingParty(Frozen):
    """The gate, as its identity provider's client."""

    settings: SingleSignOn
    redirect_uri: str
    store: Store
    keyring: Keyring
    issuers: Issuers
    throttle: Limiter
    random: Random


class Callback(Frozen):
    """The provider's redirect back to the gate, with the browser's cookies and headers."""

    tickets: Sequence[Secret]
    """One for each sign-in that the browser has begun."""
    state: Secret
    code: Secret
    issuer: str | None
    origin: Origin
    session: Secret | None = None
    user_agent: str | None = None
    error: str | None = None
    """The OAuth error code, if the provider refused."""


class _Attempt(Frozen):
    state: Secret
    nonce: Secret
    verifier: Secret
    target: str


async def begin(party: RelyingParty, target: str) -> tuple[str, Secret]:
    """Start a sign-in. Return the URL to redirect the browser to, and the ticket for its cookie."""
    state, nonce, verifier = (base64url(party.random(32)) for _ in range(3))
    query = {
        "response_type": "code",
        "client_id": party.settings.client_id,
        "redirect_uri": party.redirect_uri,
        "scope": " ".join(party.settings.scopes),
        "state": state,
        "nonce": nonce,
        "code_challenge": base64url(Secret(verifier).sha256),
        "code_challenge_method": "S256",
    }
    url = await party.issuers.authorization_url(party.settings.issuer, query)
    expires_at = await party.store.peek(_deadline)
    return url, tickets.issue(party.keyring, _PURPOSE, expires_at, [state, nonce, verifier, target])


async def finish(party: RelyingParty, callback: Callback) -> tuple[logins.Login, str]:
    """Complete a sign-in. Return the new session, and the page that the person had asked for."""
    settings, address = party.settings, callback.origin.address
    attempt = await party.store.read_async(_attempt, party.keyring, callback)
    if callback.issuer not in (None, settings.issuer):  # Guards against mix-up attacks (RFC 9207).
        raise IdTokenRefused("issuer")
    if callback.error is not None:
        raise provider_error(callback.error)
    if not callback.code.value:
        raise IdTokenRefused("no_code")
    await party.throttle.hit_async(Quota(f"sso:{address}", CALLBACKS_A_MINUTE, 60))
    client = settings.client_id, settings.client_secret, party.redirect_uri
    request = CodeRequest(*client, callback.code, attempt.verifier)
    redeemed = await party.issuers.redeem(settings.issuer, request, address)
    with redeemed.id_token.named_in_refusals():
        token = await _verified(party, redeemed.id_token, attempt, address)
        if absent := settings.absent_claims(token):
            token = await _with_userinfo(party, redeemed, address)
            settings.require_not_withheld(token)
        outcome = await party.store.write_async(_sign_in, party, callback, token)
        if isinstance(outcome, Denial):
            refusal = NotAdmitted(outcome.value)
            if outcome is Denial.NO_RULE and absent:
                refusal.facts["not_in_id_token"] = ",".join(absent)
            raise refusal
    return outcome, attempt.target


async def _verified(
    party: RelyingParty, token: IdToken, attempt: _Attempt, address: str | None
) -> IdToken:
    if token.issuer != party.settings.issuer:
        raise IdTokenRefused("issuer")
    await party.issuers.verify(token, party.settings.issuer, None, address)
    token.require_issued_to(party.settings.client_id, await party.store.peek(lambda tx: tx.now))
    if token.claims.get("nonce") != attempt.nonce.value:
        raise IdTokenRefused("nonce")
    return token


async def _with_userinfo(party: RelyingParty, redeemed: Redeemed, address: str | None) -> IdToken:
    """Add the userinfo claims to the token.

    Some providers, such as Okta, list groups only there.
    """
    token, access_token = redeemed.id_token, redeemed.access_token
    if access_token is None:
        return token
    userinfo = await party.issuers.userinfo(party.settings.issuer, access_token, address)
    if userinfo is None:
        return token
    if userinfo.get("sub") != token.subject:  # Required by OpenID Connect Core, section 5.3.2.
        raise IdTokenRefused("userinfo_subject")
    return replace(token, userinfo=userinfo)


def _deadline(tx: Tx) -> datetime:
    return tx.now + ATTEMPT_LIFETIME


def _attempt(tx: Tx, keyring: Keyring, callback: Callback) -> _Attempt:
    """Return the sign-in that this browser began.

    Checking `state` against its ticket stops login CSRF.
    """
    contents = (tickets.read(keyring, _PURPOSE, tx.now, each) for each in callback.tickets)
    begun = [
        _Attempt(Secret(state), Secret(nonce), Secret(verifier), target)
        for state, nonce, verifier, target in filter(None, contents)
    ]
    matching = (each for each in begun if hmac.compare_digest(each.state.raw, callback.state.raw))
    if (attempt := next(matching, None)) is None:
        raise AttemptInvalid("state" if begun else "cookie")
    if tx.spent_states.has(attempt.state.sha256):
        raise AttemptInvalid("replayed")
    return attempt


def _sign_in(
    tx: Tx, party: RelyingParty, callback: Callback, token: IdToken
) -> logins.Login | Denial:
    attempt = _attempt(tx, party.keyring, callback)
    user = identities.admit(tx, party.settings, token, callback.origin)
    if isinstance(user, Denial):
        return user
    tx.spent_states.add(attempt.state.sha256, _deadline(tx))
    return logins.open_session(tx, user, callback.origin, callback.session, callback.user_agent)
