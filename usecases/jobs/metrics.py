"""The metrics of a tenant's jobs."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.runs.totals import Figures
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def figures(tx: Tx, caller: ServicePrincipal) -> Figures:
    """Return the totals of all of the tenant's jobs. The token's grant does not narrow them."""
    authorize(tx, caller, Action.READ_METRICS)
    names = tx.jobs.names(caller.tenant)
    return Figures(tx.now, names, tx.totals.ended(caller.tenant), tx.totals.pending(caller.tenant))
