"""What a server process remembers of the enrolled workers that call it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from oncegate.domain.errors import RateLimited
from oncegate.domain.queue.turns import Turns

MOST_REQUESTS = 8
"""A worker has two requests open. The rest is for one that drains beside it, and for cut links."""
MOST_TRANSFERS = 16


class EnrolledWorkers:
    def __init__(self) -> None:
        self.turns: dict[str, Turns] = {}
        """By device id, each worker's place in the rotation of jobs."""
        self._lock = threading.Lock()
        self._requests, self._transfers = Counter[str](), Counter[str]()

    def request(self, device_id: str) -> AbstractContextManager[None]:
        """Bound the memory, and the places in the store's queue, that one worker can take."""
        return self._counted(self._requests, device_id, MOST_REQUESTS)

    def transfer(self, device_id: str) -> AbstractContextManager[None]:
        """Files are counted apart, so that they never keep a worker from renewing its leases."""
        return self._counted(self._transfers, device_id, MOST_TRANSFERS)

    @contextmanager
    def _counted(self, counts: Counter[str], device_id: str, most: int) -> Iterator[None]:
        with self._lock:
            if counts[device_id] >= most:
                raise RateLimited(1)
            counts[device_id] += 1
        try:
            yield
        finally:
            with self._lock:
                counts[device_id] -= 1
