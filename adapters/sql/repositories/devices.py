"""Devices, their access tokens and their claims."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select, text

from oncegate.adapters.sql import matching
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.workers import ACTIVE_WORKER, access_tokens, claims, devices
from oncegate.adapters.sql.statements import Listing, Repository, Statement, arg
from oncegate.domain import filters
from oncegate.domain.access.devices import AccessToken, Claim, Device, DeviceStatus
from oncegate.domain.instants import to_millis
from oncegate.domain.paging import Page, Paging
from oncegate.ports import topics

_SHORTEST_ID = 8
"""Shorter text would match the start of some id by chance."""

_BY_ID = select(devices).where(devices.c.id == arg("id"))
_GET, _LOCK = Statement(_BY_ID), sql.locked(_BY_ID, devices)
_ADD = sql.inserting(devices)
_SAVE = sql.updating(
    devices,
    "id",
    "granted labels enabled status revoked_at generation user_id "
    "last_seen_at app_version android_version",
)
_TOUCH = sql.updating(devices, "id", "last_seen_at")
_ENROLLED = select(devices).where(text(ACTIVE_WORKER)).order_by(devices.c.tenant, devices.c.name)
_OF_TENANT = _ENROLLED.where(devices.c.tenant == arg("tenant"))
_ALL_WORKERS, _WORKERS = Statement(_ENROLLED), Statement(_OF_TENANT)
_NAMED_WORKER = Statement(_OF_TENANT.where(devices.c.name == arg("name")))

_device = reader(Device, devices, grant="granted")
_columns = writer(Device, devices, grant="granted")
_access_token, _access_row = reader(AccessToken, access_tokens), writer(AccessToken, access_tokens)
_claim = reader(Claim, claims, key="key_digest")
_claim_row = writer(Claim, claims, key="key_digest")


class Devices(Repository):
    def get(self, device_id: str) -> Device | None:
        return self.db.one(_device, _GET, id=device_id)

    def lock(self, device_id: str) -> Device | None:
        return self.db.one(_device, _LOCK, id=device_id)

    def add(self, device: Device) -> None:
        self.db.run(_ADD, **_row(device))

    def save(self, device: Device) -> None:
        self.db.run(_SAVE, **_row(device))
        self.db.announce(topics.credential(device.id))

    def touch(self, device_id: str, now: datetime) -> None:
        self.db.run(_TOUCH, id=device_id, last_seen_at=to_millis(now))

    def workers(self, tenant: str | None = None) -> Sequence[Device]:
        rows = self.db.all(_ALL_WORKERS if tenant is None else _WORKERS, tenant=tenant)
        return [_device(row) for row in rows]

    def has_worker(self, tenant: str, name: str) -> bool:
        return bool(self.db.all(_NAMED_WORKER, tenant=tenant, name=name))

    def page(self, tenant: str, where: filters.Devices, paging: Paging) -> Page[Device]:
        c = devices.c
        conditions = [c.tenant == tenant]
        if where.name is not None:
            found = matching.holds(self.db, c.name, where.name)
            if len(where.name) >= _SHORTEST_ID:
                found |= matching.starts_with(self.db, c.id, where.name)
            conditions.append(found)
        if where.status == DeviceStatus.REVOKED:
            conditions.append(c.revoked_at.is_not(None))
        elif where.status is not None:
            conditions += [c.revoked_at.is_(None), c.enabled == (where.status != filters.DISABLED)]
        orders = {"name": [c.name.asc()], "seen": [c.last_seen_at.desc().nulls_last()]}
        order = *orders.get(where.sort or "", ()), c.created_at.desc(), c.id.desc()
        listing = Listing(select(devices).order_by(*order), devices, *conditions)
        return listing.page(self.db, _device, paging)


_GET_ACCESS = Statement(select(access_tokens).where(access_tokens.c.digest == arg("digest")))
_ADD_ACCESS = sql.inserting(access_tokens)


class AccessTokens(Repository):
    def get(self, digest: bytes) -> AccessToken | None:
        return self.db.one(_access_token, _GET_ACCESS, digest=digest)

    def add(self, token: AccessToken) -> None:
        self.db.run(_ADD_ACCESS, **_access_row(token))


_OF_DEVICE = select(claims).where(claims.c.device_id == arg("device_id"))
_GET_CLAIM = Statement(_OF_DEVICE.where(claims.c.key_digest == arg("key_digest")))
_CLAIMS_OF = Statement(_OF_DEVICE.where(claims.c.execution_id == arg("execution_id")))
_ADD_CLAIM = sql.inserting(claims)
_SAVE_CLAIM = sql.updating(claims, "execution_id attempt", "result")


class DeviceClaims(Repository):
    def get(self, device_id: str, key: bytes) -> Claim | None:
        return self.db.one(_claim, _GET_CLAIM, device_id=device_id, key_digest=key)

    def of(self, device_id: str, execution_id: str) -> Sequence[Claim]:
        rows = self.db.all(_CLAIMS_OF, device_id=device_id, execution_id=execution_id)
        return [_claim(row) for row in rows]

    def add(self, claim: Claim) -> None:
        self.db.run(_ADD_CLAIM, **_claim_row(claim))
        # The device may hold a second request with the same key, which now has an answer.
        self.db.announce(topics.credential(claim.device_id))

    def save(self, claim: Claim) -> None:
        self.db.run(_SAVE_CLAIM, **_claim_row(claim))


def _row(device: Device) -> dict[str, Any]:
    return _columns(device) | {"status": device.status.value}
