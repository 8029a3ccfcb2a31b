"""How long an execution that has ended is kept."""

from datetime import datetime, timedelta

from oncegate.domain.policy import Policy
from oncegate.domain.values import Frozen

DELIVERY_PAUSE = timedelta(hours=1)
"""How long retention waits before it checks again on an execution with a pending delivery."""


class Cutoffs(Frozen):
    """A job's executions that ended before these times may be deleted."""

    plain: datetime
    with_evidence: datetime

    @classmethod
    def of(cls, policy: Policy, job_retention: timedelta | None, now: datetime) -> "Cutoffs":
        retention = job_retention or policy.retention
        return cls(now - retention, now - max(retention, policy.record_retention))


class EndedExecution(Frozen):
    """The facts that retention needs to decide whether to delete an execution."""

    ended_at: datetime
    job_retention: timedelta | None
    key_expires_at: datetime | None
    has_evidence: bool
    """Whether a device attached a file. The files that attempts left do not prolong its life."""
    has_pending_delivery: bool
    job_id: int
    succeeded_slot: datetime | None
    """The scheduled slot that it ran for, if it succeeded."""

    def needed_until(self, now: datetime) -> datetime | None:
        """Return until when a live idempotency key or a pending delivery blocks deletion."""
        if self.key_expires_at is not None and self.key_expires_at > now:
            return self.key_expires_at
        return now + DELIVERY_PAUSE if self.has_pending_delivery else None

    def has_expired(self, policy: Policy, now: datetime) -> bool:
        cutoffs = Cutoffs.of(policy, self.job_retention, now)
        cutoff = cutoffs.with_evidence if self.has_evidence else cutoffs.plain
        return self.ended_at < cutoff and self.needed_until(now) is None
