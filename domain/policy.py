"""The settings that rules depend on."""

from datetime import timedelta

from oncegate.domain.access.tokens import Limits
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.runs.files import DEFAULT_MAX_SIZE
from oncegate.domain.values import Frozen
from oncegate.domain.workers.contact import LOST_AFTER


class Policy(Frozen):
    scopes: frozenset[str]
    """Every valid scope: the built-in ones, and those that the host application declares."""
    limits: Limits
    idempotency_ttl: timedelta
    lease: timedelta
    retention: timedelta
    record_retention: timedelta
    max_output_limit: int
    brokered: bool = False
    """Whether executions reach workers through Celery's broker."""
    passwords: bool = True
    """Whether people with a password may use the console, besides those from single sign-on."""
    session_idle: timedelta | None = None
    require_second_factor: bool = False
    max_file_size: int = DEFAULT_MAX_SIZE
    lost_after: timedelta | None = None
    default_lost_after: timedelta = LOST_AFTER
    """What holds where neither the gate sets `lost_after`, nor the job that or `lease`."""

    def extension(self, rules: Rules) -> timedelta:
        """How long past its lease an attempt that outlives the gate may be out of contact."""
        lost_after = rules.lost_after or self.lost_after or rules.lease or self.default_lost_after
        return lost_after - (rules.lease or self.lease)
