"""One job's executions that wait."""

from collections.abc import Collection, Sequence
from typing import Protocol

from oncegate.domain.runs.executions import Wait
from oncegate.domain.values import Frozen


class WaitingRun(Frozen):
    execution_id: str
    job_id: int
    position: int
    """Grows in the order of acceptance."""


class WaitingRuns(Protocol):
    def count(self, job_id: int, /) -> int:
        """A workflow counts until one of its steps has had an attempt, or it is told to stop."""

    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int, /
    ) -> Sequence[WaitingRun]:
        """Newest first, from the position *before* downwards."""

    def oldest(
        self, job_id: int, waits: Collection[Wait], after: int, limit: int, /
    ) -> Sequence[WaitingRun]:
        """Oldest first, from the position *after* upwards."""

    def unstarted_slots(self, job_id: int, limit: int, /) -> Sequence[str]:
        """The newest that its schedule fired, and that wait for overlap, a claim or steps."""

    def request_review(self, job_id: int, /) -> None:
        """Begin the job's review anew, if it has an open execution. The job must be locked."""

    def reviews(self, tenant: str | None, limit: int, /) -> Sequence[tuple[str, int]]:
        """The tenant and the id of jobs under review, in one tenant or in all."""

    def review_position(self, job_id: int, /) -> int | None: ...
    def save_review(self, job_id: int, position: int | None, /) -> None:
        """None ends the review."""
