"""Approval of an execution by a second person."""

from dataclasses import dataclass
from datetime import timedelta

from oncegate.domain.errors import Invalid


@dataclass(frozen=True, slots=True)
class Approval:
    by: tuple[str, ...]
    """User names, and teams written as "team:NAME"."""
    expires: timedelta = timedelta(hours=24)
    """How long an execution waits for a decision before it is cancelled."""

    def __post_init__(self) -> None:
        if not self.by:
            raise Invalid("An approval needs at least one user or team in 'by'.")
