"""One job's executions that wait."""

from collections.abc import Collection, Sequence
from typing import Protocol

from oncegate.domain.runs.executions import Wait
from oncegate.domain.values import Frozen


class WaitingRun(Frozen):
    execution_id: str
    job_id: int
    position: int
    """Its place in the order of acceptance: higher means accepted later."""


class WaitingRuns(Protocol):
    def count(self, job_id: int, /) -> int:
        """Count the job's waiting executions.

        A workflow waits until a step has an attempt or it is stopped.
        """

    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int, /
    ) -> Sequence[WaitingRun]:
        """List the job's executions with this *wait* that lie before position *before*, newest
        first.
        """

    def oldest(
        self, job_id: int, waits: Collection[Wait], after: int, limit: int, /
    ) -> Sequence[WaitingRun]:
        """List the job's executions with these *waits* that lie after position *after*, oldest
        first.
        """

    def unstarted_slots(self, job_id: int, limit: int, /) -> Sequence[str]:
        """Return the ids of the newest scheduled executions that wait for overlap, a claim or
        steps.
        """

    def request_review(self, job_id: int, /) -> None:
        """Request a new check of all the job's waiting executions, if it has any.

        Lock the job first.
        """

    def reviews(self, tenant: str | None, limit: int, /) -> Sequence[tuple[str, int]]:
        """Return the tenant and id of each job with a pending review, in one tenant or in all."""

    def review_position(self, job_id: int, /) -> int | None: ...
    def save_review(self, job_id: int, position: int | None, /) -> None:
        """Save how far the job's review has got. A *position* of None ends the review."""
