"""Async work that other threads can cancel."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from oncegate.adapters.outbound.outcomes import OVERDUE, STOPPED, Failure

T = TypeVar("T")


class Cancellable:
    """The methods of a `Run` that stop it. Stop, kill and the deadline each cancel its task."""

    # These are class defaults because most runs are synchronous, and never set them.
    _deadline = math.inf
    _halted: str | None = None
    _running: asyncio.Task[Any] | None = None
    _timer: asyncio.TimerHandle | None = None

    def stop(self) -> None:
        if not self._halted:
            self._cancel()

    def kill(self) -> None:
        self._cancel()

    def allow_until(self, deadline: float, /) -> None:
        self._deadline = deadline
        self._on_loop(self._keep_deadline)

    def _cancel(self) -> None:
        self._halted = self._halted or STOPPED
        self._on_loop(asyncio.Task.cancel)

    def _require_wanted(self) -> None:
        if self._halted or time.monotonic() >= self._deadline:
            raise Failure(self._halted or OVERDUE)

    def _complete(self, work: Awaitable[T]) -> T:
        """Do *work* on an event loop of its own, which no other job can block."""
        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                return runner.run(self._cancellably(work))
        finally:
            if asyncio.iscoroutine(work):
                work.close()  # in case it never began

    async def _cancellably(self, work: Awaitable[T]) -> T:
        self._running = running = asyncio.current_task()
        assert running  # noqa: S101
        try:
            self._require_wanted()  # Check after storing the task, so that no `stop` is missed.
            self._keep_deadline(running)
            return await work
        except asyncio.CancelledError:
            self._require_wanted()
            raise
        finally:
            if self._timer:
                self._timer.cancel()
            self._running = self._timer = None

    def _keep_deadline(self, running: asyncio.Task[Any]) -> None:
        if running is not self._running:
            return  # the work ended while this call waited for its turn on the loop
        if self._timer:
            self._timer.cancel()
        left = self._deadline - time.monotonic()
        if left > 0:
            self._timer = running.get_loop().call_later(left, self._keep_deadline, running)
        elif not self._halted:
            self._halted = OVERDUE
            running.cancel()

    def _on_loop(self, act: Callable[[asyncio.Task[Any]], object]) -> None:
        if running := self._running:
            with suppress(RuntimeError):  # the loop has just closed
                running.get_loop().call_soon_threadsafe(act, running)
