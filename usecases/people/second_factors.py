"""Enrolling, replacing and removing a second factor. Each change ends the user's sessions."""

from datetime import timedelta

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal, LocalPrincipal, Staff
from oncegate.domain.errors import Conflict, NotFound
from oncegate.domain.messages import message
from oncegate.domain.people import second_factors
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.users import User
from oncegate.domain.policy import Policy
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import revocation
from oncegate.ports.totp import Totp
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.people import codes, logins, sessions, tickets
from oncegate.usecases.people.logins import Login
from oncegate.usecases.people.passwords import Verifier

ENROLMENT_LIFETIME = timedelta(minutes=15)


class Status(Frozen):
    factor: SecondFactor | None
    available: bool
    """Whether the person can enrol.

    For single sign-on users, the provider handles second factors.
    """


class Enrolment(Frozen):
    """A new TOTP secret, which takes effect only once a code from the app confirms it."""

    secret: Secret
    uri: Secret
    ticket: Secret


class Enrolled(Frozen):
    recovery_codes: list[Secret]
    login: Login
    """The new session, which replaces the one that enrolled."""


def status(tx: Tx, caller: AdminPrincipal) -> Status:
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    user = sessions.user_of(tx, caller)
    return Status(tx.second_factors.get(user.id), user.password_hash is not None)


async def begin(
    verifier: Verifier, caller: AdminPrincipal, password: Secret, code: Secret
) -> Enrolment:
    """Start an enrolment. If the user has a second factor already, *code* must be valid for it."""
    await logins.prove_again(verifier, caller, password)

    def issue_ticket(tx: Tx, secret: Secret) -> Secret | None:
        factor = tx.second_factors.get(_lock_own(tx, caller).id)
        if factor is not None and not codes.spend(tx, verifier.totp, caller, factor, code):
            return None
        expires_at = tx.now + ENROLMENT_LIFETIME
        return tickets.issue(verifier.keyring, _purpose(caller), expires_at, secret.value)

    secret = verifier.totp.new_secret()
    if (ticket := await verifier.store.write_async(issue_ticket, secret)) is None:
        raise codes.WrongCode
    return Enrolment(secret, verifier.totp.uri(secret, caller.username), ticket)


def resume(
    tx: Tx, caller: AdminPrincipal, keyring: Keyring, totp: Totp, ticket: Secret
) -> Enrolment:
    """Recover the enrolment from the *ticket* that `begin` issued to this session."""
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    if (text := tickets.read(keyring, _purpose(caller), tx.now, ticket)) is None:
        raise Conflict(message("enrolment_expired", "That set-up has expired; start again."))
    return Enrolment(Secret(text), totp.uri(Secret(text), caller.username), ticket)


def confirm(
    tx: Tx,
    caller: AdminPrincipal,
    totp: Totp,
    enrolment: Enrolment,
    code: Secret,
    user_agent: str | None = None,
) -> Enrolled:
    """Activate the second factor, if *code* shows that the app has its secret."""
    user, steps = _lock_own(tx, caller), second_factors.acceptable_steps(tx.now)
    if (step := totp.step_of(enrolment.secret, second_factors.normalized(code), steps)) is None:
        raise codes.WrongCode(
            message(
                "wrong_first_code",
                "The code is wrong. Check that the clock of the device with the app is right.",
            )
        )
    recovery_codes = second_factors.new_recovery_codes(tx.random)
    digests = second_factors.recovery_digests(recovery_codes)
    factor = SecondFactor(user.id, user.tenant, tx.now, step, digests)
    tx.second_factors.put(factor, enrolment.secret)
    user = _end_sessions(tx, caller, user, "user.enrol_second_factor")
    return Enrolled(recovery_codes, logins.open_session(tx, user, caller.origin, None, user_agent))


async def remove(
    verifier: Verifier,
    caller: AdminPrincipal,
    policy: Policy,
    password: Secret,
    code: Secret,
    user_agent: str | None = None,
) -> Login:
    """Remove the caller's second factor. Returns a new session, which replaces the current one."""
    if policy.require_second_factor:
        raise Conflict(message("second_factor_stays", "This gate requires a second factor."))
    await logins.prove_again(verifier, caller, password)

    def check_and_remove(tx: Tx) -> Login | None:
        user = _lock_own(tx, caller)
        if (factor := tx.second_factors.get(user.id)) is None:
            raise Conflict(message("no_second_factor", "You have no second factor."))
        if not codes.spend(tx, verifier.totp, caller, factor, code):
            return None
        tx.second_factors.remove(user.id)
        user = _end_sessions(tx, caller, user, "user.remove_second_factor")
        return logins.open_session(tx, user, caller.origin, None, user_agent)

    if (login := await verifier.store.write_async(check_and_remove)) is None:
        raise codes.WrongCode
    return login


@revocation
def reset(tx: Tx, caller: LocalPrincipal, name: str) -> User:
    """Remove the factor of a person who has lost it."""
    authorize(tx, caller, Action.MANAGE_USERS)
    user = tx.users.lock(name := label(name, "A user's name"))
    if user is None or user.tenant != caller.tenant:
        raise NotFound(f"There is no user {name!r}.")
    if tx.second_factors.get(user.id) is None:
        return user
    tx.second_factors.remove(user.id)
    return _end_sessions(tx, caller, user, "user.reset_second_factor")


def _lock_own(tx: Tx, caller: AdminPrincipal) -> User:
    """Lock the caller's user, then authorize, so that a session just ended is refused."""
    tx.users.lock(caller.username)
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    return sessions.user_of(tx, caller)


def _end_sessions(tx: Tx, actor: Staff, user: User, action: str) -> User:
    """End all of the user's sessions, so that none outlives a change of their second factor."""
    user = replace(user, generation=user.generation + 1)
    tx.users.save(user)
    tx.audit.add(audit.event(actor, tx.now, action, user.name))
    return user


def _purpose(person: AdminPrincipal) -> str:
    return f"enrolment in the session {person.session.hex()}"
