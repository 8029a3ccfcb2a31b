"""The executions that wait for approval."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.runs.executions import Execution


class Approvals(Protocol):
    def jobs_waiting(self, tenant: str, /) -> Sequence[int]:
        """The ids of the jobs that have such an execution."""

    def waiting(self, job_id: int, limit: int, /) -> Sequence[Execution]:
        """Oldest first."""
