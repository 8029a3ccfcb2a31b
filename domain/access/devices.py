"""Devices, their access tokens and their claims."""

import hmac
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.access.grants import Grant
from oncegate.domain.access.tokens import USE_RESOLUTION
from oncegate.domain.errors import Conflict, Invalid, InvalidCredentials
from oncegate.domain.jobs import pools
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import Frozen, replace

ACCESS_LIFETIME = timedelta(hours=1)
MAX_LABELS = 64
RESULTS = (Status.SUCCESS, Status.FAILED, Status.CANCELLED)


class DeviceKind(StrEnum):
    DIRECT = "direct"
    PAIRED = "paired"
    WORKER = "worker"
    """A process of `oncegate worker --url`. It runs labelled jobs, and no device job."""

    def format_secret(self, entropy: bytes) -> Secret:
        return Secret(base64url(entropy) if self is DeviceKind.PAIRED else entropy.hex())


class DeviceStatus(StrEnum):
    ACTIVE = "ACTIVE"
    REVOKED = "REVOKED"


class Device(Frozen):
    id: str
    tenant: str
    name: str
    kind: DeviceKind
    digest: bytes
    grant: Grant
    created_at: datetime
    enabled: bool = True
    revoked_at: datetime | None = None
    generation: int = 0
    """Each access token stores this number, so incrementing it invalidates them all permanently."""
    user_id: str | None = None
    last_seen_at: datetime | None = None
    app_version: str | None = None
    android_version: str | None = None
    labels: frozenset[str] = frozenset()
    """A worker's labels, of which its name is one. Other kinds have none."""

    @property
    def status(self) -> DeviceStatus:
        return DeviceStatus.ACTIVE if self.revoked_at is None else DeviceStatus.REVOKED

    @property
    def usable(self) -> bool:
        return self.enabled and self.revoked_at is None

    def opens_with(self, kind: DeviceKind, digest: bytes) -> bool:
        return hmac.compare_digest(digest, self.digest) and self.kind is kind and self.usable

    def should_record_use(self, now: datetime) -> bool:
        return self.last_seen_at is None or now - self.last_seen_at >= USE_RESOLUTION

    def bind(self, user_id: str) -> Self:
        if self.user_id not in (None, user_id):
            raise InvalidCredentials
        return replace(self, user_id=user_id)

    def unbind(self) -> Self:
        if self.user_id is None:
            return self
        return replace(self, user_id=None, generation=self.generation + 1)

    def with_labels(self, labels: Collection[str]) -> Self:
        if self.kind is not DeviceKind.WORKER:
            if labels:
                raise Invalid("Only a device of the kind 'worker' has labels.")
            return self
        given = {pools.name(each.strip(), "A label") for each in labels}
        if len(given) > MAX_LABELS:
            raise Invalid(f"A worker has at most {MAX_LABELS} labels.")
        return replace(self, labels=frozenset({pools.name(self.name, "A worker's name"), *given}))

    def require_active(self) -> None:
        if self.revoked_at is not None:
            raise Conflict(
                message(
                    "device_is_revoked", "The device is revoked, which is final; issue a new one."
                )
            )

    def enable(self) -> Self:
        self.require_active()
        return replace(self, enabled=True)

    def disable(self) -> Self:
        if not self.enabled:
            return self
        return replace(self, enabled=False, generation=self.generation + 1)

    def revoke(self, now: datetime) -> Self:
        return replace(self, revoked_at=self.revoked_at or now)


class AccessToken(Frozen):
    digest: bytes
    device_id: str
    device_generation: int
    user_id: str
    user_generation: int
    expires_at: datetime

    def opens(self, device: Device, now: datetime) -> bool:
        current = (device.generation, device.user_id) == (self.device_generation, self.user_id)
        return current and device.usable and now < self.expires_at


class Claim(Frozen):
    """Links a device's idempotency key to the attempt it claimed and the result it reported."""

    device_id: str
    key: bytes
    execution_id: str
    attempt: int
    result: Status | None = None


def holder(device_id: str) -> str:
    return f"device:{device_id}"


def id_in(actor: str | None) -> str | None:
    """Return the device id in an actor string that `holder` made, or None for any other actor."""
    return actor.removeprefix("device:") if actor and actor.startswith("device:") else None
