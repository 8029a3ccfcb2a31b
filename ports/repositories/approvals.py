"""The executions that wait for approval."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.runs.executions import Execution


class Approvals(Protocol):
    def jobs_waiting(self, tenant: str, /) -> Sequence[int]:
        """Return the ids of the jobs that have an execution waiting for approval."""

    def waiting(self, job_id: int, limit: int, /) -> Sequence[Execution]:
        """Return the job's executions that wait for approval, oldest first."""
