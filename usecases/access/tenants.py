"""Looking across tenants, which only commands and the library may do."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def names(tx: Tx, caller: LocalPrincipal) -> list[str]:
    authorize(tx, caller, Action.MAINTAIN)
    return sorted(tx.tenants.names())
