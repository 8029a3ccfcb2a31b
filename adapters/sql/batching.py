"""Calls that wait for the store, and how an event loop hands them over in batches."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, slots=True)
class PendingCall:
    body: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    future: asyncio.Future[Any] | Future[Any] | None
    result: Any = None
    error: BaseException | None = None

    def answer(self) -> None:
        if self.future is None or self.future.done():
            return
        if self.error is None:
            self.future.set_result(self.result)
        else:
            self.future.set_exception(self.error)

    def answer_as(self, done: Future[Any]) -> None:
        """Answer with the result or the error of *done*. Any thread may call this."""
        self.error = done.exception()
        self.result = None if self.error else done.result()
        answer_from_thread([self])


class LoopBatcher(threading.local):
    """Collects the calls made in one iteration of the event loop, and passes them to *run*.

    There is no timer: a lone request waits for nothing.
    """

    def __init__(self, run: Callable[[list[PendingCall]], None]) -> None:
        self._run = run
        self._open: tuple[asyncio.AbstractEventLoop, list[PendingCall]] | None = None

    def add(
        self, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> asyncio.Future[Any]:
        if self._open is None or not self._open[0].is_running():
            self._open = asyncio.get_running_loop(), []
            self._open[0].call_soon(self._close, self._open[1])
        loop, batch = self._open
        batch.append(PendingCall(body, args, kwargs, future := loop.create_future()))
        return future

    def _close(self, batch: list[PendingCall]) -> None:
        self._open = None
        self._run(batch)


def answer_all(calls: list[PendingCall]) -> None:
    for pending in calls:
        pending.answer()


def answer_from_thread(calls: list[PendingCall]) -> None:
    """Answer *calls* from another thread, waking each event loop only once."""
    waiting = defaultdict(list)
    for pending in calls:
        if isinstance(pending.future, asyncio.Future):
            waiting[pending.future.get_loop()].append(pending)
        else:
            pending.answer()
    for loop, its_calls in waiting.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(answer_all, its_calls)
