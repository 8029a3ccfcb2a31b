"""Lending an idle worker's slot to a trigger, so that one commit both accepts and claims."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from oncegate.domain.jobs.params import Unmatched
from oncegate.entrypoints.worker.threads import JobThreads
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.workers.attempts import CheckInResult

T = TypeVar("T")

REST = 1.0
"""Seconds without a loan after one that found no work. A write with a loan joins no batch on
PostgreSQL, so a flood of triggers that this worker cannot run must seldom get one."""


class SpareSlot:
    """The executor offers it while it sleeps with a free slot, and counts it as busy while lent.

    The write runs on a thread, so what it claims begins even if the request is cancelled, or its
    event loop is blocked.
    """

    def __init__(
        self,
        store: Store,
        claim: Callable[[Tx], CheckInResult],
        begin: Callable[[CheckInResult, float], None],
        returned: Callable[[], None],
    ) -> None:
        self.is_lent = False
        self._store, self._claim, self._begin, self._returned = store, claim, begin, returned
        self._offered, self._rest_until = False, 0.0
        self._lock, self._threads, self._pid = threading.Lock(), JobThreads(), os.getpid()

    def offer(self) -> None:
        self._offered = True

    def withdraw(self) -> None:
        """Once this returns, `is_lent` cannot become true before the next `offer`."""
        with self._lock:
            self._offered = False

    def close(self) -> None:
        self.withdraw()
        self._threads.close()

    def write_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        """The store's `write_async`, which also claims for the slot if that is on offer."""
        if not (self._offered and self._borrow()):
            return self._store.write_async(body, *args, **kwargs)
        answer: Future[T] = Future()
        answer.set_running_or_notify_cancel()
        self._threads.submit(partial(self._write, lambda tx: body(tx, *args, **kwargs), answer))
        return asyncio.wrap_future(answer)

    def _borrow(self) -> bool:
        if time.monotonic() < self._rest_until or os.getpid() != self._pid:
            return False
        with self._lock:
            if self.is_lent or not self._offered:
                return False
            try:
                self._threads.reserve()
            except RuntimeError:  # the process may have no more threads
                return False
            self.is_lent, self._offered = True, False
            return True

    def _write(self, body: Callable[[Tx], T], answer: Future[T]) -> None:
        asked_at, worth_it = time.monotonic(), False
        try:
            result, claims = self._store.write(lambda tx: (body(tx), self._claim(tx)))
        except Exception as error:
            worth_it = isinstance(error, Unmatched)  # It comes again, with its patterns matched.
            answer.set_exception(error)
        else:
            worth_it = bool(claims.claimed)
            answer.set_result(result)
            self._begin(claims, asked_at)
        finally:
            self._rest_until = 0 if worth_it else time.monotonic() + REST
            self.is_lent = False
            self._returned()
