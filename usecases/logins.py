"""Signing in and out. The password is proven first, and the write then checks the user again."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from oncegate.domain import audit, sessions
from oncegate.domain.authorization import Action
from oncegate.domain.devices import ACCESS_LIFETIME, AccessToken, DeviceKind
from oncegate.domain.errors import InvalidCredentials, Unauthenticated
from oncegate.domain.executions import UUID
from oncegate.domain.messages import message
from oncegate.domain.principals import AdminPrincipal, DevicePrincipal, Origin
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.text import label
from oncegate.domain.users import Role, User
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases import devices, users
from oncegate.usecases.authorization import authorize
from oncegate.usecases.passwords import Guess, Verifier


@dataclass(frozen=True, slots=True)
class DeviceLogin:
    """What a paired device says of itself."""

    device_id: str
    secret: Secret
    app_version: str
    android_version: str | None = None

    def __post_init__(self) -> None:
        label(self.app_version, "appVersion")
        if self.android_version:
            label(self.android_version, "androidVersion")


@dataclass(frozen=True, slots=True)
class Login:
    """A new session or access token."""

    secret: Secret
    username: str
    expires_at: datetime


async def admin(
    verifier: Verifier, name: str, password: Secret, origin: Origin, replaced: Secret | None = None
) -> Login:
    """Open a session. The one that the browser had ends, as no one could log out of it any more."""
    guess = Guess.at_login(Role.ADMIN, name, password, origin)
    user = await verifier.store.read_async(_candidate, guess.name, Role.ADMIN)
    user = await verifier.prove(guess, user)
    return await verifier.store.write_async(open_session, user, origin, replaced)


def open_session(
    tx: Tx,
    proven: User,
    origin: Origin,
    replaced: Secret | None = None,
    user_agent: str | None = None,
) -> Login:
    """Open a session for a person who has proven who they are, in whatever way.

    The session that their browser had is *replaced*, because no one could sign out of it any more.
    """
    user = _confirm(tx, proven)
    if user.role is Role.BUYER:
        raise InvalidCredentials
    if replaced is not None:
        tx.sessions.remove(replaced.sha256)
    login = _new_login(user, tx.now + sessions.LIFETIME)
    digest = login.secret.sha256
    tx.sessions.add(sessions.Session(digest, user.id, user.generation, login.expires_at))
    caller = AdminPrincipal(user.tenant, user.name, user.permissions, digest, origin)
    tx.audit.add(audit.event(caller, tx.now, "user.login", user.name))
    return login


async def buyer(
    verifier: Verifier, name: str, password: Secret, origin: Origin, device_login: DeviceLogin
) -> Login:
    """Sign in a buyer and a paired device together. The first to do so binds the device."""
    guess = Guess.at_login(Role.BUYER, name, password, origin)
    user, generation = await verifier.store.read_async(_pair, guess.name, device_login)
    user = await verifier.prove(guess, user)
    return await verifier.store.write_async(_grant_access, user, generation, device_login, origin)


async def change_password(
    verifier: Verifier, caller: AdminPrincipal, current: Secret, new: Secret
) -> None:
    """It ends every session of the user, including this one."""
    user = await verifier.store.read_async(_candidate, caller.username, caller.role)
    try:
        await verifier.prove(Guess.again(caller, current), user)
    except InvalidCredentials:
        wrong = message("wrong_current_password", "The current password is wrong.")
        raise InvalidCredentials(wrong) from None
    hashed = await verifier.offload(users.hash_password, verifier.passwords, new)
    await verifier.store.write_async(users.set_password, caller, caller.username, hashed)


@urgent
def logout(tx: Tx, caller: AdminPrincipal) -> None:
    with suppress(Unauthenticated):  # The session has already ended.
        authorize(tx, caller, Action.USE_OWN_ACCOUNT)
        tx.sessions.remove(caller.session)
        tx.audit.add(audit.event(caller, tx.now, "user.logout", caller.username))


def _candidate(tx: Tx, name: str | None, role: Role) -> User | None:
    """The user who may sign in at the same place as *role* does."""
    user = tx.users.named(name) if name else None
    if user is None or not user.enabled or user.password_hash is None:
        return None
    return user if (user.role is Role.BUYER) == (role is Role.BUYER) else None


def _pair(tx: Tx, name: str | None, device_login: DeviceLogin) -> tuple[User | None, int]:
    """The buyer and the device's generation, if the two may go together.

    This comes before bcrypt, so that not even timing confirms a password without the device.
    """
    user, device_id = _candidate(tx, name, Role.BUYER), device_login.device_id
    device = tx.devices.get(device_id) if UUID.fullmatch(device_id) else None
    if device is None or not device.opens_with(DeviceKind.PAIRED, device_login.secret.sha256):
        return None, 0
    if user is None or user.tenant != device.tenant or device.user_id not in (None, user.id):
        return None, 0
    return user, device.generation


def _confirm(tx: Tx, seen: User) -> User:
    """The user may have been disabled, or given a new password, while bcrypt ran."""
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
    login = _new_login(user, tx.now + ACCESS_LIFETIME)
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


def _new_login(user: User, expires_at: datetime) -> Login:
    return Login(Secret(base64url(secrets.token_bytes(32))), user.name, expires_at)
