"""Counting in this process, in bounded memory."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from oncegate.domain.errors import RateLimited
from oncegate.ports.limiter import Quota


class MemoryLimiter:
    """With *capacity* windows open, a new one pushes out the oldest."""

    def __init__(self, capacity: int, seconds: Callable[[], float] = time.monotonic) -> None:
        self._capacity, self._seconds = capacity, seconds
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._lock = threading.Lock()

    def hit(self, quota: Quota) -> None:
        with self._lock:
            now = self._seconds()
            closes, hits = self._windows.get(quota.key, (now, 0))
            if closes <= now:
                self._windows.pop(quota.key, None)
                self._make_room(now)
                closes, hits = now + quota.seconds, 0
            if hits >= quota.limit:
                raise RateLimited(closes - now)
            self._windows[quota.key] = closes, hits + 1

    async def hit_async(self, quota: Quota) -> None:
        self.hit(quota)

    def clear(self, quota: Quota) -> None:
        with self._lock:
            self._windows.pop(quota.key, None)

    def _make_room(self, now: float) -> None:
        windows = self._windows
        while windows and (
            len(windows) >= self._capacity or next(iter(windows.values()))[0] <= now
        ):
            windows.popitem(last=False)

    def check(self) -> None:
        """Do nothing: this limiter has no configuration that could be wrong."""
