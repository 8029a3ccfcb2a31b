"""What a server process remembers of the enrolled workers that call it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from oncegate.domain.errors import RateLimited
from oncegate.domain.queue.turns import Turns

MOST_REQUESTS = 8
"""A worker has two requests open. The rest is for one that drains beside it, and for cut links."""


class EnrolledWorkers:
    def __init__(self) -> None:
        self.turns: dict[str, Turns] = {}
        """By device id, each worker's place in the rotation of jobs."""
        self._lock, self._open = threading.Lock(), Counter[str]()

    @contextmanager
    def request(self, device_id: str) -> Iterator[None]:
        """Bound the memory, and the places in the store's queue, that one worker can take."""
        with self._lock:
            if self._open[device_id] >= MOST_REQUESTS:
                raise RateLimited(1)
            self._open[device_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open[device_id] -= 1
