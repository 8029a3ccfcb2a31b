"""Reading the audit log."""

from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Permission
from oncegate.domain.access.principals import AdminPrincipal, Staff
from oncegate.domain.paging import Page, Paging
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize


def page(
    tx: Tx, caller: Staff, paging: Paging, where: filters.Audit = filters.Audit()
) -> Page[AuditEvent]:
    caller = authorize(tx, caller, Action.READ_AUDIT)
    only_of_jobs = isinstance(caller, AdminPrincipal) and caller.role.takes_grant
    grant = granted_jobs.narrowed_grant(tx, caller, where.job)
    found = tx.audit.page(caller.tenant, grant, where, paging, only_of_jobs)
    if isinstance(caller, AdminPrincipal) and Permission.TOKENS_READ not in caller.permissions:
        return found.map(_without_token_terms)
    return found


def _without_token_terms(event: AuditEvent) -> AuditEvent:
    """Hide the details of token and trust events, so that the log does not bypass `tokens:read`."""
    hidden = event.action.startswith(("token.", "trust."))
    return replace(event, before=None, after=None) if hidden else event
