"""`gate.audit`."""

from datetime import datetime
from typing import Annotated

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration
from oncegate.domain.paging import MOST, Page
from oncegate.entrypoints.library.inputs import (
    LIMIT,
)
from oncegate.entrypoints.library.operations import (
    Listing,
    M,
    Part,
)
from oncegate.entrypoints.views import AuditEvent
from oncegate.usecases.access import audit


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
        limit = (
            MOST if limit is None else limit
        )  # With a limit, the search goes through all stages.
        found = await self._transport.page(audit.page, filters.Audit, locals())
        return found.map(AuditEvent.copy_of)
