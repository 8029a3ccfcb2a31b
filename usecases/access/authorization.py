"""The check that every use case makes first."""

from typing import TypeVar

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import DevicePrincipal, Principal
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import authentication

P = TypeVar("P", bound=Principal)


def authorize(tx: Tx, caller: P, action: Action, *, just_admitted: bool = False) -> P:
    """Refuse unless *caller* may take *action*, and return the caller as the store has it now.

    Its credential may have been revoked or narrowed since the door let the request in, so it is
    read again. Only a read that follows the door at once may say *just_admitted* to spare that:
    never a write, and never a request that has waited for anything.
    """
    present = caller if just_admitted else authentication.refresh(tx, caller)
    permit(present, action)
    return present


def lock_device(tx: Tx, caller: DevicePrincipal) -> DevicePrincipal:
    """Authorize a device's write.

    A revocation takes the same lock before it locks any execution. So it either comes wholly
    before this write, or comes after it and sees what it claimed.
    """
    tx.devices.lock(caller.device_id)
    return authorize(tx, caller, Action.WORK_ON_DEVICE)
