"""`gate.audit`."""

from datetime import datetime

from oncegate.domain.durations import Duration, moment
from oncegate.domain.paging import MOST, Paging
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import AuditEvent
from oncegate.usecases import audit

Events = list[AuditEvent]


class Audit(Part):
    def list(
        self,
        *,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        actor: str | None = None,
        job: str | int | None = None,
        limit: int | None = None,
    ) -> Events:
        """Newest first. *since* and *until* are times, or durations for that long ago."""
        runtime, paging = (
            self._runtime(),
            Paging(size=MOST if limit is None else limit, count_limit=0),
        )
        start, end = moment(since, runtime.now()), moment(until, runtime.now())
        page = runtime.store.read(audit.page, runtime.local_caller, start, end, actor, job, paging)
        return [AuditEvent.copy_of(event) for event in page.records]


class AsyncAudit(Async[Audit]):
    list = Twin(Audit.list)
