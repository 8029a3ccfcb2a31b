"""Async work on a loop of its own, which other threads can cancel."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from oncegate.adapters.outbound.outcomes import OVERDUE, STOPPED, Failure

T = TypeVar("T")


class Cancellable:
    """The steering half of a `Run`. Each of stop, kill and the deadline cancels the work once."""

    # Defaults of the class, as most runs are synchronous and should pay nothing for these.
    _deadline = math.inf
    _halted: str | None = None
    _running: asyncio.Task[Any] | None = None
    _timer: asyncio.TimerHandle | None = None

    def stop(self) -> None:
        if not self._halted:
            self.kill()

    def kill(self) -> None:
        self._halted = self._halted or STOPPED
        self._on_loop(asyncio.Task.cancel)

    def allow_until(self, deadline: float, /) -> None:
        self._deadline = deadline
        self._on_loop(self._keep_deadline)

    def _require_wanted(self) -> None:
        if self._halted or time.monotonic() >= self._deadline:
            raise Failure(self._halted or OVERDUE)

    def _complete(self, work: Awaitable[T]) -> T:
        async def steered() -> T:
            self._running = running = asyncio.current_task()
            assert running  # noqa: S101
            self._require_wanted()  # only now, so that no `stop` falls between the two
            self._keep_deadline(running)
            try:
                return await work
            except asyncio.CancelledError:
                self._require_wanted()
                raise

        try:
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                return runner.run(steered())
        finally:
            self._running = self._timer = None
            if asyncio.iscoroutine(work):
                work.close()  # it may never have begun

    def _keep_deadline(self, running: asyncio.Task[Any]) -> None:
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
