"""`gate.audit`."""

from datetime import datetime

from oncegate.domain import filters
from oncegate.domain.durations import Duration
from oncegate.domain.paging import MOST
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import AuditEvent
from oncegate.usecases.access import audit
from oncegate.usecases.runs import search

Events = list[AuditEvent]


class Audit(Part):
    def list(
        self,
        *,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        actor: str | None = None,
        action: str | None = None,
        target: str | None = None,
        job: str | int | None = None,
        sort: str | None = None,
        limit: int | None = None,
    ) -> Events:
        """Newest first. *since* and *until* are times, or durations for that long ago."""
        where = self._filter(filters.Audit, locals())
        found = search.gather(self._pages(audit.page, where), MOST if limit is None else limit)
        return [AuditEvent.copy_of(event) for event in found.records]


class AsyncAudit(Async[Audit]):
    list = Twin(Audit.list)
