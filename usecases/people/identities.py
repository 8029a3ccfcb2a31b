"""The user accounts of single sign-on, whose access comes from the configured role rules."""

from oncegate.domain.access import audit
from oncegate.domain.access.grants import Role
from oncegate.domain.access.id_tokens import IdToken
from oncegate.domain.access.principals import NOWHERE, LocalPrincipal, Origin
from oncegate.domain.people import sso
from oncegate.domain.people.sso import Denial, Identity, SingleSignOn
from oncegate.domain.people.users import User
from oncegate.domain.values import replace
from oncegate.ports.randomness import new_uuid
from oncegate.ports.store import Store, revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.people import users

ACTOR = "gate:sso"
BATCH = 100


def admit(tx: Tx, settings: SingleSignOn, token: IdToken, origin: Origin) -> User | Denial:
    """Create or update the user of a verified *token* by the role rules, or withdraw their access.

    A refusal is returned and not raised, because the loss of access must be committed.
    """
    # Read the name before the identity: if a concurrent sign-in has just created the user, the
    # second read then finds its identity too.
    namesake = tx.users.named(name := sso.user_name(token))
    identity, decided = tx.identities.lock(token.issuer, token.subject), settings.decide(token)
    if decided is None:
        if identity is not None:
            _withdraw(tx, identity, origin)
        return Denial.NO_RULE
    decision, rule = decided
    if rule.grant is not None:
        rule = replace(rule, grant=granted_jobs.with_present_names(tx, rule.tenant, rule.grant))
    if identity is None:
        # Never link an identity to an existing account just because the names match.
        if namesake is not None:
            return Denial.NAME_TAKEN
        blank = User(new_uuid(tx.random), rule.tenant, name, Role.VIEWER, None, frozenset(), tx.now)
        user = rule.given_to(blank)
        tx.users.add(user)
        tx.identities.add(Identity(token.issuer, token.subject, user.id, decision))
        facts = {**users.facts(user), "issuer": token.issuer, "subject": token.subject}
        _record(tx, user, origin, "user.create", None, facts)
        return user
    old = _lock_user(tx, identity)
    if not old.enabled:
        return Denial.DISABLED
    tx.identities.save(replace(identity, decision=decision))
    return _save(tx, old, rule.given_to(old), origin)


def withdraw_outdated(store: Store, settings: SingleSignOn | None) -> None:
    """Withdraw the access of everyone whose role rules have changed, until they sign in again."""
    decisions = settings.decisions() if settings else []
    while outdated := store.read(lambda tx: tx.identities.outdated(decisions, BATCH)):
        store.write(_withdraw_unchanged, *outdated)


@revocation
def _withdraw_unchanged(tx: Tx, *seen: Identity) -> None:
    for identity in sorted(seen, key=lambda each: each.user_id):
        if tx.identities.lock(identity.issuer, identity.subject) == identity:
            _withdraw(tx, identity, NOWHERE)


def _withdraw(tx: Tx, identity: Identity, origin: Origin) -> None:
    if identity.decision is not None:
        old = _lock_user(tx, identity)
        tx.identities.save(replace(identity, decision=None))
        _save(tx, old, sso.without_access(old), origin)


def _lock_user(tx: Tx, identity: Identity) -> User:
    seen = tx.users.get(identity.user_id)
    user = tx.users.lock(seen.name) if seen else None
    if user is None:
        raise sso.NotAdmitted("no_user")
    return user


def _save(tx: Tx, old: User, new: User, origin: Origin) -> User:
    if new != old:
        tx.users.save(new)
        if new.tenant == old.tenant:
            _record(tx, new, origin, "user.update", users.facts(old), users.facts(new))
        # The user moves to another tenant, and neither tenant's log may reveal the other's access.
        else:
            _record(tx, old, origin, "user.update", users.facts(old), None)
            _record(tx, new, origin, "user.update", None, users.facts(new))
    return new


def _record(
    tx: Tx,
    user: User,
    origin: Origin,
    action: str,
    before: audit.Facts | None,
    after: audit.Facts | None,
) -> None:
    actor = LocalPrincipal(user.tenant, ACTOR, origin)
    tx.audit.add(audit.event(actor, tx.now, action, user.name, before, after))
