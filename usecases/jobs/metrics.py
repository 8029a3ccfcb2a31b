"""The figures of a tenant's jobs."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.runs.totals import Figures
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def figures(tx: Tx, caller: ServicePrincipal) -> Figures:
    """For all of the tenant's jobs, whatever the token's grant."""
    authorize(tx, caller, Action.READ_METRICS)
    names = tx.jobs.names(caller.tenant)
    return Figures(tx.now, names, tx.totals.ended(caller.tenant), tx.totals.pending(caller.tenant))
