"""Signing in and out. bcrypt runs between a read and a write, and the write checks again.

Whatever is wrong with a login, it costs one read and one bcrypt, and gets the same answer.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from ipaddress import IPv6Network

from oncegate.domain import audit, sessions
from oncegate.domain.access import address
from oncegate.domain.devices import ACCESS_LIFETIME, AccessToken, DeviceKind
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.executions import UUID
from oncegate.domain.principals import AdminPrincipal, DevicePrincipal, Origin
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.text import is_label, label
from oncegate.domain.users import Role, User, name_key, password_fault
from oncegate.ports.limiter import Limiter, Quota
from oncegate.ports.passwords import Passwords
from oncegate.ports.store import Store, urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases import devices, users

ATTEMPTS, WINDOW = 10, 300

_STAND_IN = Secret("stands in for what bcrypt cannot take")


@dataclass(frozen=True, slots=True)
class LoginAttempt:
    """A guess that the throttle has counted and let through. No password is checked without one."""

    name: str | None
    """None if no user could be called that."""
    origin: Origin
    throttle: Limiter
    quotas: Sequence[Quota]

    def succeed(self) -> None:
        for quota in self.quotas:
            self.throttle.clear(quota)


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


async def attempt(throttle: Limiter, role: Role, name: str, origin: Origin) -> LoginAttempt:
    """Count a login for its address, and for its address and name.

    The second count outlasts another user's success, so no one clears it with their own account.
    """
    name = name.strip()
    possible = name if is_label(name) else None
    # A digest, because people type passwords into the wrong field.
    who = Secret(name_key(possible or "")).sha256.hex()
    source = f"login:{role}:{_source(origin)}"
    return await _count(throttle, possible, origin, source, f"{source}:{who}")


async def attempt_change(throttle: Limiter, caller: AdminPrincipal) -> LoginAttempt:
    """Count a password change for its user: a stolen session may guess from any address."""
    return await _count(throttle, caller.username, caller.origin, f"password:{caller.username}")


def admin(
    store: Store,
    passwords: Passwords,
    attempt: LoginAttempt,
    password: Secret,
    replaced: Secret | None = None,
) -> Login:
    """The session that the browser had ends: its owner could no longer log out of it."""
    user = _proven(passwords, store.read(_candidate, attempt, Role.ADMIN), password)
    login = store.write(_open_session, user, attempt.origin, replaced)
    attempt.succeed()
    return login


def buyer(
    store: Store,
    passwords: Passwords,
    attempt: LoginAttempt,
    password: Secret,
    device_login: DeviceLogin,
) -> Login:
    """Sign in a buyer and a paired device together. The first to do so binds the device."""
    user, generation = store.read(_pair, attempt, device_login) or (None, 0)
    user = _proven(passwords, user, password)
    login = store.write(_grant_access, user, generation, device_login, attempt.origin)
    attempt.succeed()
    return login


def change_password(
    store: Store,
    passwords: Passwords,
    attempt: LoginAttempt,
    caller: AdminPrincipal,
    current: Secret,
    new: Secret,
) -> None:
    """It ends every session of the user, this one too."""
    try:
        _proven(passwords, store.read(_candidate, attempt, Role.ADMIN), current)
    except InvalidCredentials:
        raise InvalidCredentials("The current password is wrong.") from None
    attempt.succeed()
    store.write(users.set_password, caller, caller.username, users.hash_password(passwords, new))


@urgent
def logout(tx: Tx, caller: AdminPrincipal) -> None:
    if tx.sessions.get(caller.session) is not None:
        tx.sessions.remove(caller.session)
        tx.audit.add(audit.event(caller, tx.now, "user.logout", caller.username))


async def _count(throttle: Limiter, name: str | None, origin: Origin, *keys: str) -> LoginAttempt:
    quotas = [Quota(key, ATTEMPTS, WINDOW) for key in keys]
    for quota in quotas:
        await throttle.hit_async(quota)
    return LoginAttempt(name, origin, throttle, quotas)


def _source(origin: Origin) -> object:
    """One IPv6 subscriber has a whole /64 to guess from."""
    source = address(origin.address)
    return (
        IPv6Network((int(source), 64), strict=False) if source and source.version == 6 else source
    )


def _candidate(tx: Tx, attempt: LoginAttempt, role: Role) -> User | None:
    user = tx.users.named(attempt.name) if attempt.name else None
    return user if user and user.acts_as(role, user.generation) else None


def _pair(tx: Tx, attempt: LoginAttempt, device_login: DeviceLogin) -> tuple[User, int] | None:
    """The buyer and the device's generation, if the two may go together.

    It is settled before bcrypt, so that not even timing confirms a password without the device.
    """
    user = _candidate(tx, attempt, Role.BUYER)
    device = (
        tx.devices.get(device_login.device_id) if UUID.fullmatch(device_login.device_id) else None
    )
    if device is None or not device.opens_with(DeviceKind.PAIRED, device_login.secret.sha256):
        return None
    if user is None or user.tenant != device.tenant or device.user_id not in (None, user.id):
        return None
    return user, device.generation


def _proven(passwords: Passwords, user: User | None, password: Secret) -> User:
    if password_fault(password):
        user, password = None, _STAND_IN
    if not passwords.verify(password, user.password_hash if user else None) or user is None:
        raise InvalidCredentials
    return user


def _confirm(tx: Tx, seen: User) -> User:
    """Disabling, or a new password, may have committed while bcrypt ran."""
    user = tx.users.get(seen.id)
    if user is None or not user.acts_as(seen.role, seen.generation):
        raise InvalidCredentials
    return user


def _open_session(tx: Tx, seen: User, origin: Origin, replaced: Secret | None) -> Login:
    user = _confirm(tx, seen)
    if replaced is not None:
        tx.sessions.remove(replaced.sha256)
    login = _new_login(user, tx.now + sessions.LIFETIME)
    digest = login.secret.sha256
    tx.sessions.add(sessions.Session(digest, user.id, user.generation, login.expires_at))
    caller = AdminPrincipal(user.tenant, user.name, user.permissions, digest, origin)
    tx.audit.add(audit.event(caller, tx.now, "user.login", user.name))
    return login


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
