"""Issuing devices, and ending their access."""

from collections.abc import Callable, Collection

from oncegate.domain import filters
from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import Device, DeviceKind, holder
from oncegate.domain.access.principals import LocalPrincipal, Principal, Staff
from oncegate.domain.errors import Conflict, NotFound
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import UUID, Status
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace
from oncegate.domain.workers import contact
from oncegate.ports.randomness import new_uuid
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.runs import lifecycle


class Binding(Frozen):
    """A device, and the name of the buyer that it is bound to."""

    device: Device
    username: str | None


def issue(
    tx: Tx,
    caller: LocalPrincipal,
    name: str,
    kind: DeviceKind,
    job_names: Collection[str],
    groups: Collection[str],
    labels: Collection[str] = (),
) -> tuple[Binding, Secret]:
    authorize(tx, caller, Action.MANAGE_DEVICES)
    secret = kind.format_secret(tx.random(32))
    name, grant = label(name, "A device's name"), granted_jobs.grant(tx, caller, job_names, groups)
    device = Device(new_uuid(tx.random), caller.tenant, name, kind, secret.sha256, grant, tx.now)
    device = device.with_labels(labels)
    if kind is DeviceKind.WORKER and tx.devices.has_worker(caller.tenant, name):
        raise Conflict(f"There is already a worker named {name!r}; revoke it first.")
    tx.devices.add(device)
    record(tx, caller, "device.issue", None, device)
    return Binding(device, None), secret


@revocation
def update(
    tx: Tx,
    caller: LocalPrincipal,
    device_id: str,
    job_names: Collection[str] | None,
    groups: Collection[str] | None,
    labels: Collection[str] | None,
) -> Binding:
    """Replace the grant if jobs or groups are given, and the labels if they are given."""
    authorize(tx, caller, Action.MANAGE_DEVICES)

    def change(device: Device) -> Device:
        device.require_active()
        if job_names is not None or groups is not None:
            grant = granted_jobs.grant(tx, caller, job_names or (), groups or ())
            device = replace(device, grant=grant)
        return device if labels is None else device.with_labels(labels)

    return _change(tx, caller, "device.update", device_id, change)


def enable(tx: Tx, caller: LocalPrincipal, device_id: str) -> Binding:
    authorize(tx, caller, Action.MANAGE_DEVICES)
    return _change(tx, caller, "device.enable", device_id, Device.enable)


@revocation
def disable(tx: Tx, caller: LocalPrincipal, device_id: str) -> Binding:
    authorize(tx, caller, Action.MANAGE_DEVICES)
    return _change(tx, caller, "device.disable", device_id, Device.disable)


@revocation
def unbind(tx: Tx, caller: LocalPrincipal, device_id: str) -> Binding:
    authorize(tx, caller, Action.MANAGE_DEVICES)
    return _change(tx, caller, "device.unbind", device_id, Device.unbind)


@revocation
def revoke(tx: Tx, caller: Staff, device_id: str) -> Binding:
    """Revoke the device, and mark its running attempts `LOST`. They are not retried.

    A worker's attempts stay until `lost_after`, because one that is cut off still runs them.
    """
    authorize(tx, caller, Action.REVOKE_DEVICES)
    revoked = _change(tx, caller, "device.revoke", device_id, lambda device: device.revoke(tx.now))
    name = holder(revoked.device.id)
    tx.workers.remove(name)
    for held in filter(None, map(tx.executions.lock, tx.queue.held_by(name))):
        if (
            held.status is Status.RUNNING
            and held.holder == name
            and contact.extension(held) is None
        ):
            lifecycle.advance(
                tx,
                held.abandon(
                    message("device_revoked", "Its device was revoked."), caller.actor, tx.now
                ),
            )
    return revoked


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Devices = filters.Devices()
) -> Page[Binding]:
    authorize(tx, caller, Action.READ_DEVICES)
    return tx.devices.page(caller.tenant, where, paging).map(lambda device: _binding(tx, device))


def record(tx: Tx, actor: Principal, action: str, old: Device | None, new: Device) -> None:
    before, after = _facts(tx, old) if old else None, _facts(tx, new)
    tx.audit.add(audit.event(actor, tx.now, action, new.id, before, after))


def _change(
    tx: Tx, caller: Staff, action: str, device_id: str, change: Callable[[Device], Device]
) -> Binding:
    device_id = device_id.lower()
    old = tx.devices.lock(device_id) if UUID.fullmatch(device_id) else None
    if old is None or old.tenant != caller.tenant:
        raise NotFound(message("unknown_device", "There is no device with that id."))
    new = change(old)
    if new != old:
        tx.devices.save(new)
        record(tx, caller, action, old, new)
    return _binding(tx, new)


def _binding(tx: Tx, device: Device) -> Binding:
    user = tx.users.get(device.user_id) if device.user_id else None
    return Binding(device, user.name if user else None)


def _facts(tx: Tx, device: Device) -> audit.Facts:
    return {
        "name": device.name,
        "kind": device.kind,
        "status": device.status,
        "enabled": device.enabled,
        "username": _binding(tx, device).username,
        "jobs": sorted(device.grant.jobs),
        "groups": sorted(device.grant.groups),
        **({"labels": sorted(device.labels)} if device.labels else {}),
    }
