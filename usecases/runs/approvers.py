"""Finding approvers who do not exist or cannot approve, so that applying a job can warn of them."""

from collections.abc import Sequence

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.paging import EVERYTHING
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize


def vacant(tx: Tx, caller: LocalPrincipal, defined: Sequence[Definition]) -> dict[str, list[str]]:
    """For each job that needs approval, return the entries of `by` that no approver matches."""
    authorize(tx, caller, Action.MANAGE_USERS)
    guarded = [(job, job.rules.approval) for job in defined if job.rules.approval]
    users = tx.users.page(caller.tenant, EVERYTHING).records if guarded else ()
    roles, found = Action.DECIDE_APPROVALS.value.roles, {}
    for job, approval in guarded:
        able = [
            user
            for user in users
            if user.enabled and user.role in roles
            if user.grant is None or user.grant.covers(job.name, job.rules.group)
        ]
        found[job.name] = [
            entry
            for entry in approval.by
            if not any(Approval((entry,)).names(user.name, user.teams) for user in able)
        ]
    return found
