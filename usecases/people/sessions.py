"""The sessions of a person who is signed in: admitting one, listing them and ending them."""

import re

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal, Origin
from oncegate.domain.errors import NotFound, Unauthenticated
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.sessions import Session
from oncegate.domain.people.users import User
from oncegate.domain.policy import Policy
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import authentication
from oncegate.usecases.access.authorization import authorize

_ID = re.compile("[0-9a-f]{64}")


class Admission(Frozen):
    caller: AdminPrincipal
    must_enrol: bool
    """Whether the person may do nothing but set up a second factor."""
    should_record_activity: bool


def admit(tx: Tx, secret: Secret, origin: Origin, policy: Policy) -> Admission:
    """Admit a session, unless it has ended or has been idle for too long."""
    caller = authentication.admit_admin(tx, secret, origin)
    session = tx.sessions.get(caller.session)
    if session is None or session.is_idle(tx.now, policy.session_idle):
        raise Unauthenticated
    if not policy.passwords and user_of(tx, caller).password_hash is not None:
        raise Unauthenticated
    must_enrol = policy.require_second_factor and _has_password_alone(tx, user_of(tx, caller))
    return Admission(
        caller, must_enrol, session.should_record_activity(tx.now, policy.session_idle)
    )


def record_activity(tx: Tx, digest: bytes) -> None:
    tx.sessions.touch(digest)


def page(tx: Tx, caller: AdminPrincipal, policy: Policy, paging: Paging) -> Page[Session]:
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    return tx.sessions.page(user_of(tx, caller), policy.session_idle, paging)


@revocation
def end(tx: Tx, caller: AdminPrincipal, session_id: str) -> None:
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    session = tx.sessions.get(bytes.fromhex(session_id)) if _ID.fullmatch(session_id) else None
    if session is None or session.user_id != user_of(tx, caller).id:
        raise NotFound(message("unknown_session", "You have no such session; it may have ended."))
    tx.sessions.remove(session.digest)
    ended = {"address": session.address, "startedAt": session.started_at.isoformat()}
    tx.audit.add(audit.event(caller, tx.now, "user.end_session", caller.username, ended))


@revocation
def end_others(tx: Tx, caller: AdminPrincipal) -> None:
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    if tx.sessions.remove_others(user_of(tx, caller), caller.session):
        tx.audit.add(audit.event(caller, tx.now, "user.end_other_sessions", caller.username))


def user_of(tx: Tx, person: AdminPrincipal) -> User:
    if (user := tx.users.named(person.username)) is None:
        raise Unauthenticated
    return user


def _has_password_alone(tx: Tx, user: User) -> bool:
    """Whether the user has a password and no second factor.

    Single sign-on users have no password.
    """
    return user.password_hash is not None and tx.second_factors.get(user.id) is None
