"""One job's executions that wait."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from oncegate.domain.executions import Wait


@dataclass(frozen=True, slots=True)
class WaitingRun:
    execution_id: str
    job_id: int
    position: int
    """Grows in the order of acceptance."""


class WaitingRuns(Protocol):
    def count(self, job_id: int, waits: Collection[Wait], /) -> int: ...
    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int, /
    ) -> Sequence[WaitingRun]:
        """Newest first, from the position *before* downwards."""
