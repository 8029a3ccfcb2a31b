"""The searches of the overview and of retention."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.access.grants import Grant
from oncegate.domain.alerts.failing_jobs import FailingJob
from oncegate.domain.policy import Policy
from oncegate.domain.upkeep.retention import EndedExecution
from oncegate.domain.values import Frozen


class FailedDelivery(Frozen):
    job_name: str | None
    """The job's name, or None for one of the gate's own alerts."""
    execution_id: str | None
    revision: int | None
    position: int
    receiver_key: str
    origin: str
    error: str
    time: datetime


class OverviewSearches(Protocol):
    """Each search covers one tenant, stays within a grant, and returns the newest first."""

    def failing_jobs(
        self, tenant: str, grant: Grant | None, limit: int, /, *, missed: bool | None = None
    ) -> Sequence[FailingJob]:
        """Return the enabled jobs that are failing.

        *missed* selects only missed slots, or only failures.
        """

    def overdue(
        self, tenant: str, grant: Grant | None, limit: int, /
    ) -> Sequence[tuple[str, datetime]]:
        """Return each job past its `expect_success_within`, and when its wait began."""

    def failed_deliveries(
        self, tenant: str | None, grant: Grant | None, since: datetime, limit: int, /
    ) -> Sequence[FailedDelivery]:
        """Return the deliveries whose last try failed after *since*.

        Without a tenant, the gate's own.
        """

    def expiring_tokens(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """Return the key ids of active, unrotated tokens that expire by *until*, soonest first."""

    def expiring_secrets(self, tenant: str, until: datetime, limit: int, /) -> Sequence[str]:
        """Return the ids of hooks whose old secret expires by *until*, soonest first.

        Hooks whose sender has already used the new secret are omitted.
        """

    def delayed(self, job_id: int, limit: int) -> Sequence[datetime]:
        """Return when the job's oldest executions that wait for their time fall due."""

    def next_to_fire(self, tenant: str, grant: Grant | None, limit: int, /) -> Sequence[int]:
        """Return the ids of the jobs whose schedules fire next, soonest first."""


class Retention(Protocol):
    """Finds executions that are old enough to delete. Those that are kept add no cost."""

    def purge_credentials(self, limit: int, /) -> int:
        """Delete expired sessions and short-lived tokens, up to *limit* of each kind."""

    def candidates(self, policy: Policy, limit: int, /) -> Sequence[str]:
        """Return the ids of executions that may have expired and are not set aside."""

    def lock(self, execution_id: str, /) -> EndedExecution | None: ...
    def set_aside(self, execution_id: str, until: datetime | None, has_evidence: bool, /) -> None:
        """Exclude an execution from `candidates` until *until*, and while evidence is kept."""
