"""Making, listing and revoking trusts."""

from oncegate.domain import filters
from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal, Staff
from oncegate.domain.access.tokens import KEY_ID
from oncegate.domain.access.trusts import Trust, Workload
from oncegate.domain.errors import Conflict, NotFound
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.policy import Policy
from oncegate.domain.runs.causes import Cause
from oncegate.domain.secret import base64url
from oncegate.domain.text import is_label, label
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import tokens
from oncegate.usecases.access.authorization import authorize

UNKNOWN = message("unknown_trust", "There is no such trust.")


def create(
    tx: Tx,
    caller: LocalPrincipal,
    policy: Policy,
    name: str,
    workload: Workload,
    spec: tokens.TokenSpec,
) -> Trust:
    authorize(tx, caller, Action.MANAGE_TOKENS)
    name, terms = label(name, "A trust's name"), tokens.terms_for(tx, caller, policy, spec, None)
    tokens.reserve_account(tx, caller.tenant, name, Cause.TRUST)
    if (earlier := tx.trusts.named(caller.tenant, name)) and earlier.revoked_at is None:
        raise Conflict(f"There is already a trust named {name!r}; to change it, revoke it first.")
    trust = Trust(base64url(tx.random(16)), caller.tenant, name, workload, terms, tx.now)
    tx.trusts.add(trust)
    tx.audit.add(audit.event(caller, tx.now, "trust.create", trust.id, None, _facts(trust)))
    return trust


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Trusts = filters.Trusts()
) -> Page[Trust]:
    authorize(tx, caller, Action.READ_TOKENS)
    return tx.trusts.page(caller.tenant, where, paging)


def any_active(tx: Tx) -> bool:
    return tx.trusts.any_active()


@revocation
def revoke(tx: Tx, caller: Staff, trust_id: str) -> Trust:
    """Revoke a trust. Its tokens stop working at once, because every request reloads the trust."""
    authorize(tx, caller, Action.REVOKE_TOKENS)
    old = tx.trusts.lock(trust_id) if KEY_ID.fullmatch(trust_id) else None
    if old is None or old.tenant != caller.tenant:
        raise NotFound(UNKNOWN)
    if (new := old.revoke(tx.now)) != old:
        tx.trusts.save(new)
        tx.audit.add(audit.event(caller, tx.now, "trust.revoke", new.id, _facts(old), _facts(new)))
    return new


@revocation
def revoke_named(tx: Tx, caller: Staff, name: str) -> Trust:
    authorize(tx, caller, Action.REVOKE_TOKENS)
    name = name.strip()
    trust = tx.trusts.named(caller.tenant, name) if is_label(name) else None
    if trust is None:
        raise NotFound(UNKNOWN)
    return revoke(tx, caller, trust.id)


def _facts(trust: Trust) -> audit.Facts:
    workload = trust.workload
    return {
        "name": trust.name,
        "status": trust.status,
        "issuer": workload.issuer,
        "claims": {name: sorted(values) for name, values in workload.claims.items()},
        "pinnedKeys": workload.keys is not None,
        **tokens.terms_facts(trust.terms),
    }
