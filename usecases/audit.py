"""Reading the audit log."""

from dataclasses import replace
from datetime import datetime

from oncegate.domain.access import Permission
from oncegate.domain.audit import AuditEvent, spellings
from oncegate.domain.authorization import Action
from oncegate.domain.paging import Page, Paging
from oncegate.domain.principals import AdminPrincipal, Staff
from oncegate.ports.repositories.audit import AuditFilter
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs
from oncegate.usecases.authorization import authorize

STAGE = 50_000
"""No index covers actors or jobs, as it would slow every trigger. So a search goes in stages."""


def page(
    tx: Tx,
    caller: Staff,
    since: datetime | None,
    until: datetime | None,
    actor: str | None,
    job: str | int | None,
    paging: Paging,
) -> Page[AuditEvent]:
    caller = authorize(tx, caller, Action.READ_AUDIT)
    job_id = None if job is None else jobs.find(tx, caller, job, pruned_too=True).id
    actors = spellings(actor) if actor else ()
    where = AuditFilter(since, until, actors, job_id, _sees_only_jobs(caller), caller.grant)
    found = tx.audit.page(caller.tenant, where, paging)
    if isinstance(caller, AdminPrincipal) and Permission.TOKENS_READ not in caller.permissions:
        return found.map(_without_token_terms)
    return found


def search(
    tx: Tx,
    caller: Staff,
    since: datetime | None,
    until: datetime | None,
    actor: str | None,
    job: str | int | None,
    paging: Paging,
) -> tuple[Page[AuditEvent], datetime | None]:
    """One stage of `page`, and the time at which it stopped short, if it did."""
    caller, stop = authorize(tx, caller, Action.READ_AUDIT), None
    if actor or job or _sees_only_jobs(caller):
        beyond = tx.audit.page(caller.tenant, AuditFilter(since, until), Paging(STAGE + 1, 1, 1))
        stop = beyond.records[0].time if beyond.records else None
    return page(tx, caller, stop or since, until, actor, job, paging), stop


def _sees_only_jobs(asker: Staff) -> bool:
    return isinstance(asker, AdminPrincipal) and asker.role.takes_grant


def _without_token_terms(event: AuditEvent) -> AuditEvent:
    """The log must not be a way around `tokens:read`."""
    return replace(event, before=None, after=None) if event.action.startswith("token.") else event
