"""The check that every use case makes first."""

from typing import TypeVar

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import DevicePrincipal, Principal
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import authentication

P = TypeVar("P", bound=Principal)


def authorize(tx: Tx, caller: P, action: Action, *, just_admitted: bool = False) -> P:
    """Refuse unless *caller* may perform *action*, and return the reloaded caller.

    The credential is read again, because it may have been revoked or narrowed since the request was
    authenticated. *just_admitted* skips that. Pass it only for a read that directly follows
    authentication: never for a write, and never after the request has waited for anything.
    """
    present = caller if just_admitted else authentication.refresh(tx, caller)
    permit(present, action)
    return present


def lock_device(
    tx: Tx, caller: DevicePrincipal, action: Action = Action.WORK_ON_DEVICE
) -> DevicePrincipal:
    """Lock the device, then authorize its write.

    Revoking a device takes the same lock before it locks any execution. So a revocation either
    commits before this write, or runs after it and sees the attempts that it claimed.
    """
    tx.devices.lock(caller.device_id)
    return authorize(tx, caller, action)
