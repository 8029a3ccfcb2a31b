"""The stuck functions of this process, which its worker notes and its server reports."""

from oncegate.domain.errors import Unavailable
from oncegate.domain.runs.executions import Execution
from oncegate.domain.workers.stuck_functions import MAX_PER_WORKER


class StuckFunctions:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._job_ids: dict[tuple[str, int], int] = {}

    def add(self, execution: Execution) -> None:
        self._job_ids[execution.id, execution.attempt] = execution.job_id

    def remove(self, execution: Execution) -> None:
        del self._job_ids[execution.id, execution.attempt]

    def count(self) -> int:
        return len(self._job_ids)

    def job_ids(self) -> tuple[int, ...]:
        return tuple(self._job_ids.copy().values())

    def require_room(self) -> None:
        if self.count() >= MAX_PER_WORKER:
            raise Unavailable("Too many Python jobs are stuck in this process; restart it.")
