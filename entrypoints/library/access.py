"""`gate.access`, `gate.tenants` and `gate.audit`: who has access, and what they did with it."""

from datetime import datetime
from typing import Annotated

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration
from oncegate.domain.paging import MOST, Page
from oncegate.entrypoints.library.inputs import LIMIT, JobName
from oncegate.entrypoints.library.operations import Get, Listing, Local, M, Part
from oncegate.entrypoints.views import AuditEvent
from oncegate.entrypoints.views.access import JobAccess, Starter, Tenant
from oncegate.usecases.access import audit, tenants
from oncegate.usecases.jobs import start_rights

TenantList = list[Tenant]


class Access(Part[M]):
    @Get("/jobs/{job}/access", Action.READ_ACCESS, "show_job_access", answer=JobAccess)
    async def who(self, job: JobName) -> list[Starter]:
        """List everything that can start a job, such as tokens, people and schedules.

        Whoever can open the gate's home can start it too, and is not listed.
        """
        return list(map(Starter.copy_of, await self._transport.read(start_rights.of_job, job)))


class Tenants(Part[M]):
    @Local()
    def list(self) -> TenantList:
        """List every tenant that has a job or a credential, by name."""
        return [Tenant(name=name) for name in self._read(tenants.names)]


class Audit(Part[M]):
    @Listing("/audit", Action.READ_AUDIT, "list_audit_events", filters.Audit)
    async def list(
        self,
        *,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        actor: str | None = None,
        action: str | None = None,
        target: str | None = None,
        job: str | int | None = None,
        sort: str | None = None,
        limit: Annotated[int | None, LIMIT] = None,
    ) -> Page[AuditEvent]:
        """List audit events, newest first. A token's terms are shown only with `tokens:read`."""
        # With a limit, the search goes through all of its stages.
        limit = MOST if limit is None else limit
        found = await self._transport.page(audit.page, filters.Audit, locals())
        return found.map(AuditEvent.copy_of)
