"""The settings that rules depend on."""

from dataclasses import dataclass, field
from datetime import timedelta

from oncegate.domain.access.tokens import Limits


@dataclass(frozen=True, slots=True)
class Policy:
    scopes: frozenset[str]
    """Every valid scope: the built-in ones, and those that the host application declares."""
    limits: Limits
    idempotency_ttl: timedelta
    lease: timedelta
    retention: timedelta
    record_retention: timedelta
    brokered: bool = field(default=False, kw_only=True)
    """Whether executions reach workers through Celery's broker."""
    passwords: bool = field(default=True, kw_only=True)
    """Whether people with a password may use the console, besides those from single sign-on."""
    session_idle: timedelta | None = field(default=None, kw_only=True)
    require_second_factor: bool = field(default=False, kw_only=True)
