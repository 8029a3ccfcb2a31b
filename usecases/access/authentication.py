"""Turning a credential into a caller. The credential is read from the store every time."""

import hmac
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar, cast

from oncegate.domain.access.authorization import refuse_unknown
from oncegate.domain.access.devices import Device, DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.access.principals import (
    AdminPrincipal,
    DevicePrincipal,
    HookPrincipal,
    LocalPrincipal,
    Origin,
    Principal,
    ServicePrincipal,
    require_tenant,
)
from oncegate.domain.access.tokens import Meter, Token, key_id_of
from oncegate.domain.errors import InvalidCredentials, InvalidToken, Unauthenticated
from oncegate.domain.policy import Policy
from oncegate.domain.runs.executions import UUID
from oncegate.domain.secret import Secret
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Limiter, Quota
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import credentials

P = TypeVar("P", bound=Principal)

_OWN_SECRET = DeviceKind.DIRECT, DeviceKind.WORKER
"""The kinds of device whose secret opens the door without a buyer."""


def find_token(tx: Tx, keyring: Keyring, secret: Secret) -> Token | None:
    """Return the stored token that matches *secret*, even if it is revoked or expired."""
    key_id = key_id_of(secret)
    token = tx.tokens.get(key_id) if key_id else None
    if token is None or not keyring.holds(token.pepper_id):
        return None
    return (
        token
        if hmac.compare_digest(keyring.digest(token.pepper_id, secret), token.digest)
        else None
    )


def admit_service(
    tx: Tx, keyring: Keyring, secret: Secret, origin: Origin
) -> tuple[ServicePrincipal, bool]:
    """Authenticate a service token. Also return whether to call `record_token_use`."""
    token = find_token(tx, keyring, secret)
    if token is None:
        return _exchanged(tx, secret.sha256, origin), False
    return _service(token, origin, tx.now), token.should_record_use(tx.now)


def admit_admin(tx: Tx, session: Secret, origin: Origin) -> AdminPrincipal:
    return _admin(tx, session.sha256, origin)


def admit_device(
    tx: Tx, secret: Secret, device_id: str | None, origin: Origin
) -> tuple[DevicePrincipal, bool]:
    """Authenticate a device. Also return whether to call `record_device_use`."""
    caller, device = _device(tx, secret.sha256, device_id, origin)
    return caller, device.should_record_use(tx.now)


def refresh(tx: Tx, caller: P) -> P:
    """Reload the caller from its stored credential. Raises if that is revoked or expired."""
    present: Principal = caller
    match present:
        case ServicePrincipal(exchanged=bytes(digest)):
            present = _exchanged(tx, digest, present.origin)
        case ServicePrincipal():
            present = _service(tx.tokens.get(present.key_id), present.origin, tx.now)
        case AdminPrincipal():
            present = _admin(tx, present.session, present.origin)
        case DevicePrincipal():
            present = _device(tx, present.credential, present.device_id, present.origin)[0]
        case HookPrincipal():
            hook = tx.hooks.get(present.hook_id)
            if hook is None or not hook.accepts(present.generation, tx.now):
                raise InvalidCredentials
        case LocalPrincipal():
            pass
        case _:
            refuse_unknown(present)
    return cast(P, present)


def quota(caller: ServicePrincipal, meter: Meter, policy: Policy) -> Quota:
    limit = caller.limits.of(meter) or policy.limits.of(meter) or 0
    return Quota(f"{meter}:{caller.key_id}", limit, 60)


def record_token_use(tx: Tx, key_id: str) -> None:
    token = tx.tokens.lock(key_id)
    if token is not None and token.should_record_use(tx.now):
        tx.tokens.touch(key_id, tx.now)


def record_device_use(tx: Tx, device_id: str) -> None:
    device = tx.devices.lock(device_id)
    if device is not None and device.should_record_use(tx.now):
        tx.devices.touch(device_id, tx.now)


def _service(token: Token | None, origin: Origin, now: datetime) -> ServicePrincipal:
    if token is None or not token.admits(origin.address, now):
        raise InvalidToken
    terms = token.terms
    return ServicePrincipal(
        token.tenant,
        token.account,
        token.key_id,
        terms.scopes,
        terms.grant,
        terms.limits,
        origin,
        token.issuers,
        metadata=terms.metadata,
    )


def _exchanged(tx: Tx, digest: bytes, origin: Origin) -> ServicePrincipal:
    for kind in credentials.KINDS:
        if caller := kind.admit(tx, digest, origin):
            return caller
    raise InvalidToken


def _admin(tx: Tx, digest: bytes, origin: Origin) -> AdminPrincipal:
    session = tx.sessions.get(digest)
    if session is None or tx.now >= session.expires_at:
        raise Unauthenticated
    user = tx.users.get(session.user_id)
    if user is None or not user.opens_console(session.generation):
        raise Unauthenticated
    return user.as_principal(digest, origin)


def _device(
    tx: Tx, digest: bytes, device_id: str | None, origin: Origin
) -> tuple[DevicePrincipal, Device]:
    if access := tx.access_tokens.get(digest):
        device, user = tx.devices.get(access.device_id), tx.users.get(access.user_id)
        if device is None or device_id not in (None, device.id) or not access.opens(device, tx.now):
            raise InvalidToken
        if user is None or not user.acts_as(Role.BUYER, access.user_generation):
            raise InvalidToken
        username = user.name
    else:
        device = tx.devices.get(device_id) if device_id and UUID.fullmatch(device_id) else None
        if device is None or not any(device.opens_with(kind, digest) for kind in _OWN_SECRET):
            raise InvalidToken
        username = None
    caller = DevicePrincipal(
        device.tenant, device.id, device.name, username, device.grant, digest, origin, device.labels
    )
    return caller, device


async def admit_to_host_route(
    limiter: Limiter,
    policy: Policy,
    asker: ServicePrincipal,
    tenant: str | None,
    scopes: Iterable[str],
    *,
    counted: bool = False,
) -> None:
    """Check the token's tenant, then its *scopes*, then its `host_limit`.

    A *tenant* of None admits every tenant. *counted* means that an outer guard has already counted
    this request against the limit.
    """
    if tenant is not None:
        require_tenant(asker, tenant)
    for scope in scopes:
        asker.require(scope)
    if not counted:
        await limiter.hit_async(quota(asker, Meter.HOST, policy))
