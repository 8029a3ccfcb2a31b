"""Issuing, changing and ending service tokens."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta

from oncegate.domain import filters
from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant, network
from oncegate.domain.access.principals import LocalPrincipal, Staff, people_behind
from oncegate.domain.access.tokens import (
    DEFAULT_LIFETIME,
    KEY_ID,
    IssuedToken,
    Limits,
    Terms,
    Token,
    checked_metadata,
    format_token,
)
from oncegate.domain.errors import Conflict, Invalid, NotFound
from oncegate.domain.instants import stamp
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.policy import Policy
from oncegate.domain.runs.causes import Cause
from oncegate.domain.secret import Secret
from oncegate.domain.text import choice, label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import authentication, credentials, granted_jobs
from oncegate.usecases.access.authorization import authorize

GENERATIONS = 50
"""The most rotations to follow when listing a token's predecessors or successors."""


class TokenSpec(Frozen):
    """The requested terms of a token.

    A field that is None keeps its current value or its default.
    """

    scopes: Collection[str] | None = None
    jobs: Collection[str] | None = None
    groups: Collection[str] | None = None
    networks: Collection[str] | None = None
    lifetime: timedelta | None = None
    limits: Limits = Limits()
    metadata: Mapping[str, str] | None = None


def create(
    tx: Tx,
    caller: Staff,
    keyring: Keyring,
    policy: Policy,
    account: str,
    spec: TokenSpec,
    key: bytes | None = None,
) -> IssuedToken:
    """Issue a token.

    With the idempotency *key*, a repeat derives the same key id and is refused.
    """
    authorize(tx, caller, Action.CREATE_TOKENS)
    terms = terms_for(tx, caller, policy, spec, None)
    if key is not None:  # Mix in the actor, so that two callers' keys cannot collide.
        key = hashlib.sha256(key + caller.actor.encode()).digest()
    account, issuers = _account(account), people_behind(caller)
    issued = _mint(tx, keyring, caller, account, terms, issuers, key=key)
    if key is not None and tx.tokens.get(issued.token.key_id) is not None:
        raise Conflict(
            message(
                "token_already_made", "That token has already been made, and cannot be shown again."
            )
        )
    reserve_account(tx, caller.tenant, account, Cause.TOKEN)
    tx.tokens.add(issued.token)
    _record(tx, caller, "token.create", None, issued.token)
    return issued


def reserve_account(tx: Tx, tenant: str, name: str, kind: Cause) -> None:
    """Reserve an account name for one kind of credential.

    Executions and idempotency keys belong to the name, so two kinds must not share it.
    """
    if (owner := tx.service_accounts.reserve(tenant, name, kind)) is not kind:
        raise Conflict(
            message(
                "account_taken",
                "The name %(name)s belongs to a credential of the kind %(kind)s; choose another.",
                name=repr(name),
                kind=repr(owner.value),
            )
        )


@revocation
def update(tx: Tx, caller: LocalPrincipal, policy: Policy, key_id: str, spec: TokenSpec) -> Token:
    authorize(tx, caller, Action.MANAGE_TOKENS)
    old = _find(tx.tokens.lock, caller, key_id)
    terms = terms_for(tx, caller, policy, spec, old.terms)
    new = old.amend(terms, tx.now + spec.lifetime if spec.lifetime else old.expires_at, tx.now)
    _save(tx, caller, "token.update", old, new)
    return new


@revocation
def rotate(
    tx: Tx,
    caller: Staff,
    keyring: Keyring,
    key_id: str,
    overlap: timedelta | None,
    lifetime: timedelta | None,
    account: str | None = None,
) -> IssuedToken:
    authorize(tx, caller, Action.ROTATE_TOKENS)
    old = _find(tx.tokens.lock, caller, key_id, account)
    terms = replace(old.terms, lifetime=lifetime or old.terms.lifetime)
    issuers = old.issuers | people_behind(caller)
    issued = _mint(tx, keyring, caller, old.account, terms, issuers, predecessor=old.key_id)
    handed_over = replace(old, issuers=issuers).hand_over(issued.token.key_id, overlap, tx.now)
    tx.tokens.add(issued.token)
    _save(tx, caller, "token.rotate", old, handed_over)
    _record(tx, caller, "token.create", None, issued.token)
    if overlap is None:
        _revoke_predecessors(tx, caller, old)
    return issued


@revocation
def exchange(
    tx: Tx, caller: Staff, keyring: Keyring, key_id: str, overlap: timedelta | None
) -> tuple[Token, IssuedToken]:
    """Rotate a token, and return both the updated old token and the new one."""
    issued = rotate(tx, caller, keyring, key_id, overlap, None)
    return _find(tx.tokens.get, caller, key_id), issued


@revocation
def revoke(tx: Tx, caller: Staff, key_id: str, account: str | None = None) -> Token:
    authorize(tx, caller, Action.REVOKE_TOKENS)
    old = _find(tx.tokens.lock, caller, key_id, account)
    new = old.revoke(tx.now)
    _save(tx, caller, "token.revoke", old, new)
    _revoke_predecessors(tx, caller, old)
    return new


@revocation
def revoke_leaked(tx: Tx, caller: LocalPrincipal, keyring: Keyring, secret: Secret) -> Token:
    authorize(tx, caller, Action.MANAGE_TOKENS)
    token = authentication.find_token(tx, keyring, secret)
    if token is None:
        for kind in credentials.KINDS:
            if kind.gave_out(tx, secret.sha256):
                noun = kind.cause.value
                raise Conflict(f"A {noun} issued this token; revoke the {noun} to end it.")
        raise NotFound("There is no such token.")
    return revoke(tx, caller, token.key_id)


@revocation
def revoke_account(tx: Tx, caller: LocalPrincipal, account: str) -> Sequence[Token]:
    authorize(tx, caller, Action.MANAGE_TOKENS)
    account, revoked = _account(account), []
    # Loop until none is left, because a concurrent rotation may commit a successor.
    while key_ids := tx.tokens.unrevoked(caller.tenant, account):
        revoked += [revoke(tx, caller, key_id) for key_id in key_ids]
    if not revoked:
        raise NotFound(f"The account {account!r} has no token left to revoke.")
    return revoked


def get(tx: Tx, caller: Staff, key_id: str, account: str | None = None) -> Token:
    authorize(tx, caller, Action.READ_TOKENS)
    return _find(tx.tokens.get, caller, key_id, account)


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Tokens = filters.Tokens()
) -> Page[Token]:
    authorize(tx, caller, Action.READ_TOKENS)
    if where.account is not None:
        where = replace(where, account=_account(where.account))
    return tx.tokens.page(caller.tenant, where, paging)


def ending_with(tx: Tx, caller: Staff, listed: Sequence[Token]) -> dict[str, list[Token]]:
    """For each token's key id, list the active predecessors that revoking it would also revoke.

    A rotation without an overlap revokes them too.
    """
    authorize(tx, caller, Action.READ_TOKENS)
    found: dict[str, list[Token]] = {}
    for token in listed:
        earlier = found[token.key_id] = []
        if not token.active(tx.now):
            continue
        ancestor = token
        for _ in range(GENERATIONS):
            # Revoking a token has revoked all of its predecessors already.
            if ancestor.predecessor is None or ancestor.revoked_at:
                break
            ancestor = _find(tx.tokens.get, caller, ancestor.predecessor)
            if ancestor.active(tx.now):
                earlier.append(ancestor)
    return found


def heir(tx: Tx, caller: Staff, key_id: str) -> Token | None:
    """Return the newest active token among this token's successors."""
    token, newest = get(tx, caller, key_id), None
    for _ in range(GENERATIONS):
        if token.successor is None:
            break
        token = _find(tx.tokens.get, caller, token.successor)
        if token.active(tx.now):
            newest = token
    return newest


def _account(text: str) -> str:
    return label(text, "A token's name")


def _scope(text: str, policy: Policy) -> str:
    try:
        return choice(text, policy.scopes, "scope")
    except Invalid as error:
        # A command does not load the host's code, so it knows only the scopes in the settings.
        advice = "List your application's own scopes in the setting 'scopes'."
        raise Invalid(f"{error.detail} {advice}") from None


def terms_for(tx: Tx, asker: Staff, policy: Policy, spec: TokenSpec, old: Terms | None) -> Terms:
    scopes, grant, networks, limits, lifetime = (
        (old.scopes, old.grant, old.networks, old.limits, old.lifetime)
        if old
        else (frozenset[str](), Grant(), (), Limits(), DEFAULT_LIFETIME)
    )
    if spec.scopes is not None:
        scopes = frozenset(_scope(scope, policy) for scope in spec.scopes)
    # Replace jobs and groups together, so that naming only jobs leaves no broad group in place.
    if spec.jobs is not None or spec.groups is not None:
        grant = granted_jobs.grant(tx, asker, spec.jobs or (), spec.groups or ())
    if spec.networks is not None:
        networks = tuple(str(network(each)) for each in spec.networks)
    asked = spec.limits
    limits = Limits(
        asked.read or limits.read, asked.trigger or limits.trigger, asked.host or limits.host
    )
    metadata = old.metadata if old else {}
    if spec.metadata is not None:
        metadata = checked_metadata(spec.metadata)
    return Terms(scopes, grant, networks, limits, spec.lifetime or lifetime, metadata)


def _mint(
    tx: Tx,
    keyring: Keyring,
    caller: Staff,
    account: str,
    terms: Terms,
    issuers: frozenset[str],
    predecessor: str | None = None,
    key: bytes | None = None,
) -> IssuedToken:
    key_id, secret = format_token((key or tx.random(16))[:16] + tx.random(32))
    pepper_id = keyring.newest()
    digest, expires_at = keyring.digest(pepper_id, secret), tx.now + terms.lifetime
    token = Token(
        key_id,
        caller.tenant,
        account,
        pepper_id,
        digest,
        terms,
        tx.now,
        expires_at,
        predecessor=predecessor,
        issuers=issuers,
        issued_by=caller.actor,
    )
    return IssuedToken(token, secret)


def _find(
    fetch: Callable[[str], Token | None], caller: Staff, key_id: str, account: str | None = None
) -> Token:
    """Fetch a token of the caller's tenant.

    With *account*, other accounts' tokens are not found.
    """
    owner = None if account is None else _account(account)
    token = fetch(key_id) if KEY_ID.fullmatch(key_id) else None
    if token is None or token.tenant != caller.tenant or owner not in (None, token.account):
        # The key id is not quoted, because it may be a whole token that was pasted by mistake.
        raise NotFound(message("unknown_token", "There is no token with that key id."))
    return token


def _revoke_predecessors(tx: Tx, caller: Staff, token: Token) -> None:
    """Revoke every active predecessor.

    An inactive one may have an older one that is still active.
    """
    while token.predecessor is not None:
        token = _find(tx.tokens.lock, caller, token.predecessor)
        if token.active(tx.now):
            _save(tx, caller, "token.revoke", token, token.revoke(tx.now))


def _save(tx: Tx, caller: Staff, action: str, old: Token, new: Token) -> None:
    if new != old:
        tx.tokens.save(new)
        _record(tx, caller, action, old, new)


def _record(tx: Tx, caller: Staff, action: str, old: Token | None, new: Token) -> None:
    before, after = _facts(old, tx.now) if old else None, _facts(new, tx.now)
    tx.audit.add(audit.event(caller, tx.now, action, new.key_id, before, after))


def _facts(token: Token, now: datetime) -> audit.Facts:
    terms = token.terms
    return {
        "name": token.account,
        "status": token.status(now),
        **terms_facts(terms),
        "expiresAt": stamp(token.expires_at),
        "successor": token.successor,
        **({"metadata": dict(terms.metadata)} if terms.metadata else {}),
    }


def terms_facts(terms: Terms) -> audit.Facts:
    return {
        "scopes": sorted(terms.scopes),
        "jobs": sorted(terms.grant.jobs),
        "groups": sorted(terms.grant.groups),
        "allowIps": list(terms.networks),
        "readLimit": terms.limits.read,
        "triggerLimit": terms.limits.trigger,
        "hostLimit": terms.limits.host,
    }
