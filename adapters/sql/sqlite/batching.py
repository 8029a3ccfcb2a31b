"""Bodies that wait to be run, and how an event loop hands them over in batches."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from oncegate.adapters.sql.sqlite.connections import FAILURES, unavailable
from oncegate.ports.transaction import Tx


@dataclass(slots=True)
class PendingCall:
    body: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    future: asyncio.Future[Any] | Future[Any] | None
    result: Any = None
    error: BaseException | None = None

    def run(self, tx: Tx) -> None:
        try:
            self.result = self.body(tx, *self.args, **self.kwargs)
        except Exception as error:
            self.error = unavailable(error) if isinstance(error, FAILURES) else error

    def answer(self) -> None:
        if self.future is None or self.future.cancelled():
            return
        if self.error is None:
            self.future.set_result(self.result)
        else:
            self.future.set_exception(self.error)


class LoopBatcher(threading.local):
    """Hands *run* all that the ready tasks of a loop ask for, once each has had its turn.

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
