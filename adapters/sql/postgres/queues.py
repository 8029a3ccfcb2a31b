"""Threads and connections for one process, shared out so that no kind of call starves another."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from oncegate.adapters.sql.postgres.connections import PATIENCE, Address, pool
from oncegate.domain.errors import Unavailable

T = TypeVar("T")

BACKLOG = 4096
READERS, WRITERS, URGENT = 4, 6, 3


class WorkQueue:
    """Calls that wait for a few threads: only so many, and only so long."""

    def __init__(self, name: str, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"oncegate-{name}")
        self._places = threading.Semaphore(BACKLOG)

    def submit(self, call: Callable[[], T]) -> Future[T]:
        deadline = time.monotonic() + PATIENCE

        def in_turn() -> T:
            if time.monotonic() > deadline:
                raise Unavailable("The database is too far behind.")
            return call()

        if not self._places.acquire(blocking=False):
            raise Unavailable("Too many calls are waiting for the database.")
        try:
            future = self._threads.submit(in_turn)
        except RuntimeError:
            raise Unavailable("The store is closing.") from None
        future.add_done_callback(lambda _: self._places.release())
        return future

    def close(self) -> None:
        self._threads.shutdown()


class WorkQueues:
    """Urgent writes have connections of their own, so a flood cannot hold up a revocation."""

    def __init__(self, address: Address, owner: object) -> None:
        # With its owner, or at exit, while the pools' threads can still be stopped.
        self._disconnect = weakref.finalize(owner, self._close_pools)
        self._pid = os.getpid()
        self.usual_pool = pool(address, READERS + WRITERS)
        self.urgent_pool = pool(address, URGENT)
        self.reads = WorkQueue("read", READERS)
        self.writes = WorkQueue("write", WRITERS)
        self.urgent_writes = WorkQueue("urgent", URGENT)

    def close(self) -> None:
        """Finish what waits."""
        for queue in (self.reads, self.writes, self.urgent_writes):
            queue.close()
        self._disconnect()

    def _close_pools(self) -> None:
        if os.getpid() == self._pid:  # in a fork, the sockets are still the parent's
            self.usual_pool.close()
            self.urgent_pool.close()
