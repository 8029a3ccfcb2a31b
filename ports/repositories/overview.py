"""The overview's queries.

Each covers one tenant within a grant, newest first unless it says otherwise.
"""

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
        """Return the enabled jobs that are failing.

        *missed* selects only missed slots, or only failures.
        """

    def overdue(
        self, tenant: str, grant: Grant | None, limit: int, /
    ) -> Sequence[tuple[str, datetime]]:
        """Return each job that is past its `expect_success_within`, with the time its
        wait began.
        """

    def failed_deliveries(
        self, tenant: str | None, grant: Grant | None, since: datetime, limit: int, /
    ) -> Sequence[FailedDelivery]:
        """Return the deliveries whose last try failed after *since*.

        Without a tenant, the gate's own.
        """

    def expiring_tokens(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """Return the key ids of active, unrotated tokens that expire by *until*, soonest first."""

    def expiring_secrets(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """Return the ids of hooks whose old secret expires by *until* while the new one is unused,
        soonest first.
        """

    def next_to_fire(self, tenant: str, grant: Grant | None, limit: int, /) -> Sequence[int]:
        """Return the ids of the jobs whose schedules fire next, soonest first."""
