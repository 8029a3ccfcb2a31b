"""What the overview reads. Each search is of one tenant, within a grant, and newest first."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.access.grants import Grant
from oncegate.domain.alerts.failing_jobs import Trouble
from oncegate.domain.values import Frozen


class FailedDelivery(Frozen):
    job_name: str | None
    """None for one of the gate's own alerts."""
    execution_id: str | None
    revision: int | None
    position: int
    receiver_key: str
    origin: str
    error: str
    time: datetime


class OverviewSearches(Protocol):
    def troubles(
        self, tenant: str, grant: Grant | None, limit: int, /, *, missed: bool | None = None
    ) -> Sequence[Trouble]:
        """Of the jobs that are enabled. *missed* picks missed slots, or the other troubles."""

    def overdue(
        self, tenant: str, grant: Grant | None, limit: int, /
    ) -> Sequence[tuple[str, datetime]]:
        """The jobs that have not succeeded within `expect_success_within`, each since when."""

    def failed_deliveries(
        self, tenant: str | None, grant: Grant | None, since: datetime, limit: int, /
    ) -> Sequence[FailedDelivery]:
        """Those whose last try, made *since* then, failed. With no tenant, the gate's own."""

    def expiring_tokens(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """The key ids of the active tokens that have no successor, soonest first."""

    def expiring_secrets(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """The ids of the hooks whose overlap ends while the new secret is unused, soonest first."""

    def next_to_fire(self, tenant: str, grant: Grant | None, limit: int, /) -> Sequence[int]:
        """The ids of jobs, soonest first."""
