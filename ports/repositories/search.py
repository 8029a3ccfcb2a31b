"""Walking back through a tenant's executions, to search their output."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from oncegate.domain.access import Grant
from oncegate.domain.executions import Status


@dataclass(frozen=True, slots=True)
class Entry:
    position: int
    """Its place in the order of acceptance. A walk can go on from it even once it is deleted."""
    execution_id: str
    status: Status
    triggered_at: datetime
    has_output: bool


class Search(Protocol):
    def entries(
        self,
        tenant: str,
        job_id: int | None,
        status: Status | None,
        before: int,
        limit: int,
        grant: Grant | None = None,
        /,
    ) -> Sequence[Entry]:
        """Newest first. It reads at most *limit* rows, so it may return ones of another status."""
