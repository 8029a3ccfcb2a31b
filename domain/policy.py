"""The settings that rules depend on."""

from datetime import timedelta

from oncegate.domain.access.tokens import Limits
from oncegate.domain.values import Frozen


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
