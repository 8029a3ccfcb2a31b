"""The audit log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from oncegate.domain.access import Grant
from oncegate.domain.audit import AuditEvent
from oncegate.domain.paging import Page, Paging


@dataclass(frozen=True, slots=True)
class AuditFilter:
    since: datetime | None = None
    until: datetime | None = None
    actors: Sequence[str] = ()
    job_id: int | None = None
    only_of_jobs: bool = False
    """Leave out the events of tokens, people, devices and maintenance."""
    grant: Grant | None = None


class Audit(Protocol):
    def add(self, event: AuditEvent, /) -> None: ...
    def page(self, tenant: str, where: AuditFilter, paging: Paging, /) -> Page[AuditEvent]:
        """Newest first."""

    def purge(self, before: datetime, limit: int, /) -> int: ...
