"""Signing in and out. The password is verified first, and the write then checks the user again."""

from contextlib import suppress
from datetime import datetime, timedelta

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import ACCESS_LIFETIME, AccessToken, DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.access.principals import AdminPrincipal, DevicePrincipal, Origin
from oncegate.domain.errors import Invalid, InvalidCredentials, Unauthenticated
from oncegate.domain.messages import message
from oncegate.domain.people import sessions
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.sessions import Session
from oncegate.domain.people.users import User
from oncegate.domain.runs.executions import UUID
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.people import codes, tickets, users
from oncegate.usecases.people.passwords import CONTEXT_WORDS, Guess, Verifier, is_built_from
from oncegate.usecases.workers import devices

CHALLENGE_LIFETIME = timedelta(minutes=5)


class DeviceLogin(Frozen):
    """The credentials and versions that a paired device sends when a buyer signs in."""

    device_id: str
    secret: Secret
    app_version: str
    android_version: str | None = None

    def __post_init__(self) -> None:
        label(self.app_version, "appVersion")
        if self.android_version:
            label(self.android_version, "androidVersion")


class Login(Frozen):
    """A new session or access token."""

    secret: Secret
    username: str
    expires_at: datetime


class Challenge(Frozen):
    """The password was right, and a code must follow. There is no session yet."""

    ticket: Secret
    username: str


class ChallengeExpired(InvalidCredentials):
    detail = message("challenge_expired", "That sign-in has expired; start again.")


async def admin(
    verifier: Verifier,
    name: str,
    password: Secret,
    origin: Origin,
    replaced: Secret | None = None,
    user_agent: str | None = None,
) -> Login | Challenge:
    """Sign in to the console, in any role but buyer."""
    guess = Guess.at_login(Role.ADMIN, name, password, origin)
    user = await verifier.store.read_async(_console_user, guess.name)
    user = await verifier.prove(guess, user)
    # Enrolling a factor after this read increments the user's generation, so `open_session`
    # refuses.
    if challenge := await verifier.store.read_async(_challenge, verifier.keyring, user):
        return challenge
    return await verifier.store.write_async(open_session, user, origin, replaced, user_agent)


async def answer_challenge(
    verifier: Verifier,
    ticket: Secret,
    code: Secret,
    origin: Origin,
    replaced: Secret | None = None,
    user_agent: str | None = None,
) -> Login:
    """Finish signing in, with a code of the authenticator app or a recovery code."""
    # Validate the ticket in a read first, so that a forged one never takes the write lock.
    name, state = await verifier.store.read_async(_read_challenge, verifier.keyring, ticket)

    def check(tx: Tx) -> Login | None:
        user = tx.users.lock(name)
        factor = tx.second_factors.get(user.id) if user else None
        if user is None or factor is None or _credential_state(user, factor) != state:
            raise ChallengeExpired
        if not codes.spend(tx, verifier.totp, user.as_principal(b"", origin), factor, code):
            return None
        return open_session(tx, user, origin, replaced, user_agent)

    if (login := await verifier.store.write_async(check)) is None:
        raise codes.WrongCode
    return login


def open_session(
    tx: Tx,
    proven: User,
    origin: Origin,
    replaced: Secret | None = None,
    user_agent: str | None = None,
    expires_at: datetime | None = None,
) -> Login:
    """Open a session for a person who is authenticated already, by any method.

    *replaced* is the browser's previous session. It is ended, because its cookie is overwritten and
    the person could no longer sign out of it.
    """
    user = _confirm(tx, proven)
    if not user.role.uses_console:
        raise InvalidCredentials
    if replaced is not None:
        tx.sessions.remove(replaced.sha256)
    login = _new_login(tx, user, expires_at or tx.now + sessions.LIFETIME)
    digest, browser = login.secret.sha256, sessions.printable_user_agent(user_agent)
    session = Session(
        digest,
        user.id,
        user.generation,
        login.expires_at,
        origin.address,
        browser,
        last_active_at=tx.now,  # Or idle time would count from a start derived from *expires_at*.
    )
    tx.sessions.add(session)
    caller = user.as_principal(digest, origin)
    tx.audit.add(audit.event(caller, tx.now, "user.login", user.name))
    return login


async def buyer(
    verifier: Verifier, name: str, password: Secret, origin: Origin, device_login: DeviceLogin
) -> Login:
    """Sign in a buyer on a paired device. The first sign-in binds the device to that buyer."""
    guess = Guess.at_login(Role.BUYER, name, password, origin)
    user, generation = await verifier.store.read_async(_pair, guess.name, device_login)
    user = await verifier.prove(guess, user)
    return await verifier.store.write_async(_grant_access, user, generation, device_login, origin)


async def prove_again(verifier: Verifier, asker: AdminPrincipal, password: Secret) -> None:
    """Verify a signed-in person's password again, before they change how they sign in."""
    guess = Guess.again(asker, password)
    user = await verifier.store.read_async(_console_user, guess.name)
    try:
        await verifier.prove(guess, user)
    except InvalidCredentials:
        wrong = message("wrong_current_password", "The current password is wrong.")
        raise InvalidCredentials(wrong) from None


async def change_password(
    verifier: Verifier, caller: AdminPrincipal, current: Secret, new: Secret
) -> None:
    """Change the caller's password, which ends all of their sessions, including this one."""
    await prove_again(verifier, caller, current)
    if new == current:
        raise Invalid(message("password_unchanged", "The new password is the same as the old one."))
    hashed = await verifier.offload(users.hash_password, verifier.passwords, new)
    if is_built_from(new, (caller.username, caller.tenant, *CONTEXT_WORDS)):
        raise Invalid(
            message(
                "password_from_names",
                "That password is made of names that belong to this account; choose another.",
            )
        )
    await verifier.store.write_async(users.set_password, caller, caller.username, hashed)


@revocation
def logout(tx: Tx, caller: AdminPrincipal) -> None:
    with suppress(Unauthenticated):  # The session has already ended.
        authorize(tx, caller, Action.USE_OWN_ACCOUNT)
        tx.sessions.remove(caller.session)
        tx.audit.add(audit.event(caller, tx.now, "user.logout", caller.username))


def _enabled_user(tx: Tx, name: str | None) -> User | None:
    user = tx.users.named(name) if name else None
    return user if user and user.enabled else None


def _console_user(tx: Tx, name: str | None) -> User | None:
    user = _enabled_user(tx, name)
    return user if user and user.role.uses_console else None


def _challenge(tx: Tx, keyring: Keyring, user: User) -> Challenge | None:
    if (factor := tx.second_factors.get(user.id)) is None:
        return None
    content = user.name, _credential_state(user, factor)
    ticket = tickets.issue(keyring, "login", tx.now + CHALLENGE_LIFETIME, content)
    return Challenge(ticket, user.name)


def _read_challenge(tx: Tx, keyring: Keyring, ticket: Secret) -> tuple[str, str]:
    if (content := tickets.read(keyring, "login", tx.now, ticket)) is None:
        raise ChallengeExpired
    name, state = content
    return name, state


def _credential_state(user: User, factor: SecondFactor) -> str:
    """Return a value that changes with every accepted code and password change.

    A challenge stores it, which makes the challenge single-use.
    """
    return f"{user.id} {user.generation} {factor.last_step} {len(factor.recovery_digests)}"


def _pair(tx: Tx, name: str | None, device_login: DeviceLogin) -> tuple[User | None, int]:
    """Return the buyer and the device's generation, or `(None, 0)` if they may not sign in
    together.

    This runs before bcrypt, so that without the device even timing cannot confirm a password.
    """
    user, device_id = _enabled_user(tx, name), device_login.device_id
    device = tx.devices.get(device_id) if UUID.fullmatch(device_id) else None
    if device is None or not device.opens_with(DeviceKind.PAIRED, device_login.secret.sha256):
        return None, 0
    if user is None or user.role is not Role.BUYER:
        return None, 0
    if user.tenant != device.tenant or device.user_id not in (None, user.id):
        return None, 0
    return user, device.generation


def _confirm(tx: Tx, seen: User) -> User:
    """Reload the user, who may have been disabled or given a new password while bcrypt ran."""
    user = tx.users.get(seen.id)
    if user is None or not user.acts_as(seen.role, seen.generation):
        raise InvalidCredentials
    return user


def _grant_access(
    tx: Tx, seen: User, generation: int, device_login: DeviceLogin, origin: Origin
) -> Login:
    old, user = tx.devices.lock(device_login.device_id), _confirm(tx, seen)
    if old is None or old.generation != generation or not old.usable:
        raise InvalidCredentials
    device = replace(
        old.bind(user.id),
        last_seen_at=tx.now,
        app_version=device_login.app_version.strip(),
        android_version=device_login.android_version.strip()
        if device_login.android_version
        else None,
    )
    tx.devices.save(device)
    login = _new_login(tx, user, tx.now + ACCESS_LIFETIME)
    digest = login.secret.sha256
    tx.access_tokens.add(
        AccessToken(
            digest, device.id, device.generation, user.id, user.generation, login.expires_at
        )
    )
    caller = DevicePrincipal(
        device.tenant, device.id, device.name, user.name, device.grant, digest, origin
    )
    devices.record(tx, caller, "device.login" if old.user_id else "device.bind", old, device)
    return login


def _new_login(tx: Tx, user: User, expires_at: datetime) -> Login:
    return Login(Secret(base64url(tx.random(32))), user.name, expires_at)
