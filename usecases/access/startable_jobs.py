"""The jobs that a service token may start, for a caller that must be told what it can do."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import Paging
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def page(tx: Tx, caller: ServicePrincipal, paging: Paging) -> tuple[list[Job], bool]:
    """The jobs to offer from one page of the grant, and whether another page follows."""
    caller = authorize(tx, caller, Action.START_JOBS)
    found = tx.jobs.page(caller.tenant, caller.grant, paging)
    offered = [job for job in found.records if job.enabled and not needs_secret(job)]
    return offered, paging.number < found.pages


def needs_secret(job: Job) -> bool:
    """An agent is never asked for a secret, because its arguments pass through a model."""
    return any(param.secret and param.required for param in job.rules.params)
