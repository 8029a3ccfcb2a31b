"""The figures of a tenant's jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from oncegate.domain.principals import ServicePrincipal
from oncegate.domain.totals import Ended, Pending
from oncegate.ports.transaction import Tx


@dataclass(frozen=True, slots=True)
class Figures:
    now: datetime
    jobs: Mapping[int, str]
    """The names of those that are not pruned, by id."""
    ended: Sequence[Ended]
    pending: Sequence[Pending]


def figures(tx: Tx, caller: ServicePrincipal) -> Figures:
    """For all of the tenant's jobs, whatever the token's grant."""
    names = tx.jobs.names(caller.tenant)
    return Figures(tx.now, names, tx.totals.ended(caller.tenant), tx.totals.pending(caller.tenant))
