"""Threads and connections for one process, shared out so that no kind of call starves another."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial

from oncegate.adapters.sql.batching import PendingCall, answer_from_thread
from oncegate.adapters.sql.postgres.connections import PATIENCE, Address, pool
from oncegate.adapters.threads import Pool
from oncegate.domain.errors import Unavailable

BACKLOG = 4096
BATCH = 128
READERS, WRITERS, URGENT = 6, 6, 3


class WorkQueues:
    """Urgent writes have connections of their own, so a flood cannot hold up a revocation."""

    def __init__(self, address: Address, owner: object) -> None:
        # Close the pools when *owner* is freed, or at exit while their threads can still stop.
        self._disconnect = weakref.finalize(owner, self._close_pools)
        self._pid = os.getpid()
        self.usual_pool = pool(address, READERS + WRITERS + 2)  # and one for each batch queue
        self.urgent_pool = pool(address, URGENT)
        self.reads = Pool("read", READERS, BACKLOG, PATIENCE)
        self.writes = Pool("write", WRITERS, BACKLOG, PATIENCE)
        self.urgent_writes = Pool("urgent", URGENT, BACKLOG, PATIENCE)
        self.peeks, self.inserts = BatchQueue("peek"), BatchQueue("insert")

    def close(self) -> None:
        """Finish the queued calls, and disconnect."""
        self.peeks.close()
        self.inserts.close()
        for queue in (self.reads, self.writes, self.urgent_writes):
            queue.close(wait=True)
        self._disconnect()

    def _close_pools(self) -> None:
        if os.getpid() == self._pid:  # in a fork, the sockets are still the parent's
            self.usual_pool.close()
            self.urgent_pool.close()


class BatchQueue:
    """Runs batches on one thread. The calls that arrive during a batch form the next batch."""

    def __init__(self, name: str) -> None:
        self._thread = Pool(name, threads=1, room=2)  # `_work` may be submitted as it returns.
        self._lock = threading.Lock()
        self._waiting: deque[tuple[float, PendingCall]] = deque()
        self._working = False

    def add(self, calls: list[PendingCall], run: Callable[[list[PendingCall]], None]) -> None:
        """Queue *calls*. *run* must answer each call, and be the same function every time."""
        now = time.monotonic()
        with self._lock:
            room = BACKLOG - len(self._waiting)
            if not self._working:
                try:
                    self._thread.submit(partial(self._work, run))
                    self._working = True
                except Unavailable:
                    room = 0
            self._waiting.extend((now, call) for call in calls[:room])
        fail(calls[room:], Unavailable("Too many calls are waiting for the database."))

    def close(self) -> None:
        self._thread.close(wait=True)

    def _work(self, run: Callable[[list[PendingCall]], None]) -> None:
        while taken := self._take():
            too_old = time.monotonic() - PATIENCE
            late = [call for arrived, call in taken if arrived < too_old]
            fail(late, Unavailable("The database is too far behind."))
            if batch := [call for _, call in taken[len(late) :]]:
                try:
                    run(batch)
                except BaseException as error:
                    fail(batch, error)

    def _take(self) -> list[tuple[float, PendingCall]]:
        with self._lock:
            self._working = bool(self._waiting)
            return [self._waiting.popleft() for _ in range(min(len(self._waiting), BATCH))]


def fail(calls: list[PendingCall], error: BaseException) -> None:
    for call in calls:
        call.error = error
    answer_from_thread(calls)
