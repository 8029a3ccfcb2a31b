"""Listing the jobs that a service token may start, such as for an agent's list of tools."""

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import Paging
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def page(tx: Tx, caller: ServicePrincipal, paging: Paging) -> tuple[list[Job], bool]:
    """Return the startable jobs on one page of the grant, and whether another page follows."""
    caller = authorize(tx, caller, Action.START_JOBS)
    found = tx.jobs.page(caller.tenant, caller.grant, paging)
    offered = [job for job in found.records if job.enabled and not needs_secret(job)]
    return offered, paging.number < found.pages


def needs_secret(job: Job) -> bool:
    """Whether the job requires a secret.

    Agents are not offered such jobs, as a model would see it.
    """
    return any(param.secret and param.required for param in job.rules.params)
