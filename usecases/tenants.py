"""Looking across tenants, which only commands and the library may do."""

from oncegate.domain.authorization import Action
from oncegate.domain.principals import LocalPrincipal
from oncegate.ports.transaction import Tx
from oncegate.usecases.authorization import authorize


def names(tx: Tx, caller: LocalPrincipal) -> list[str]:
    authorize(tx, caller, Action.MAINTAIN)
    return sorted(tx.tenants.names())
