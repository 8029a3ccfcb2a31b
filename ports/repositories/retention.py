"""Finding the executions to delete. The cost does not grow with the number that are kept."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.policy import Policy
from oncegate.domain.upkeep.retention import EndedExecution


class Retention(Protocol):
    def purge_credentials(self, limit: int, /) -> int:
        """Delete up to *limit* expired sessions, and up to *limit* expired tokens of each
        short-lived kind.
        """

    def candidates(self, policy: Policy, limit: int, /) -> Sequence[str]:
        """Return the ids of executions that may have expired, except those that `set_aside`
        excluded.
        """

    def lock(self, execution_id: str, /) -> EndedExecution | None: ...
    def set_aside(self, execution_id: str, until: datetime | None, has_evidence: bool, /) -> None:
        """Exclude an execution from `candidates` until *until*, and for as long as its evidence is
        kept.
        """
