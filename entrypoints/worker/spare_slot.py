"""Claiming for an idle executor in a trigger's own commit, which starts the job a fifth sooner."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from oncegate.domain.jobs.params import Unmatched
from oncegate.entrypoints.executor import Executor
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports.transaction import Tx
from oncegate.usecases.workers import attempts

T = TypeVar("T")

REST = 1.0
"""Seconds without a claim after one that found no work. A write that claims joins no batch on
PostgreSQL, so a flood of triggers that this worker cannot run must seldom try it."""


class SpareSlot:
    def __init__(self, runtime: Runtime, source: StoreSource, executor: Executor) -> None:
        self._runtime, self._source, self._executor = runtime, source, executor
        self._rest_until, self._pid = 0.0, os.getpid()

    def write_async(self, body: Callable[..., T], /, *args: Any, **kwargs: Any) -> Awaitable[T]:
        """The store's `write_async`, which also claims if the executor lends a slot.

        It then runs on a thread, so that the attempt begins even if the request is cancelled.
        """
        if time.monotonic() >= self._rest_until and os.getpid() == self._pid:
            answer = Future[T]()
            answer.set_running_or_notify_cancel()
            write = partial(self._write, lambda tx: body(tx, *args, **kwargs), answer)
            if self._executor.lend_slot(write):
                return asyncio.wrap_future(answer)
        return self._runtime.store.write_async(body, *args, **kwargs)

    def _write(self, body: Callable[[Tx], T], answer: Future[T]) -> None:
        runtime, source, asked_at = self._runtime, self._source, time.monotonic()
        terms = source.claimant(), runtime.policy, source.turns
        try:
            value, got = runtime.store.write(lambda tx: (body(tx), attempts.claim_next(tx, *terms)))
        except Exception as error:
            if not isinstance(error, Unmatched):  # That trigger returns with its patterns matched.
                self._rest_until = time.monotonic() + REST
            answer.set_exception(error)
            return
        source.turns, self._rest_until = got.turns, 0 if got.claimed else time.monotonic() + REST
        answer.set_result(value)
        for work in got.assignments:
            self._executor.begin(work, asked_at)
