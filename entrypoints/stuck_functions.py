"""The stuck functions of this process, which its worker notes and its server reports."""

from oncegate.domain.errors import Unavailable
from oncegate.domain.workers.stuck_functions import MAX_PER_WORKER


class StuckFunctions:
    """The job id of each stuck attempt. It is thread-safe."""

    def __init__(self) -> None:
        self._job_ids: dict[tuple[str, int], int] = {}

    def add(self, attempt: tuple[str, int], job_id: int) -> None:
        self._job_ids[attempt] = job_id

    def remove(self, attempt: tuple[str, int]) -> None:
        del self._job_ids[attempt]

    def count(self) -> int:
        return len(self._job_ids)

    def job_ids(self) -> tuple[int, ...]:
        return tuple(self._job_ids.copy().values())

    def require_room(self) -> None:
        if self.count() >= MAX_PER_WORKER:
            raise Unavailable("Too many Python jobs are stuck in this process; restart it.")
