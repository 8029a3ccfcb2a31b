"""Finding the executions that are old enough to delete, at a cost that kept ones do not raise."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.policy import Policy
from oncegate.domain.upkeep.retention import EndedExecution


class Retention(Protocol):
    def purge_credentials(self, limit: int, /) -> int:
        """Delete up to *limit* expired sessions, and as many of each kind of short-lived token."""

    def candidates(self, policy: Policy, limit: int, /) -> Sequence[str]:
        """The ids of executions that may have expired, apart from those that are set aside."""

    def lock(self, execution_id: str, /) -> EndedExecution | None: ...
    def set_aside(self, execution_id: str, until: datetime | None, has_evidence: bool, /) -> None:
        """Leave it out of the candidates *until* then, and as long as evidence keeps it."""
