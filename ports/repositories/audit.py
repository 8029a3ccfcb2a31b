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
        """*grant* stands for `where.job`. *only_of_jobs* leaves out tokens, people and the like.

        What no index covers is searched in stages, unless *paging* asks for the exact total.
        """

    def purge(self, before: datetime, limit: int, /) -> int: ...
