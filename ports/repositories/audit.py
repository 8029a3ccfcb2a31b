"""The audit log."""

from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent
from oncegate.domain.access.grants import Grant
from oncegate.domain.paging import Page, Paging


class Audit(Protocol):
    def add(self, event: AuditEvent, /) -> None: ...
    def page(
        self,
        tenant: str,
        grant: Grant | None,
        where: filters.Audit,
        paging: Paging,
        only_of_jobs: bool = False,
        /,
    ) -> Page[AuditEvent]:
        """List audit events. The caller must turn `where.job` into *grant*.

        *only_of_jobs* omits events that concern no job. A filter that no index covers may stop
        early (see `Page.next`), unless *paging* asks for the exact total.
        """

    def purge(self, before: datetime, limit: int, /) -> int: ...
