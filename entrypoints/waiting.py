"""Waiting until a commit announces a topic, for long polls and for the library."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Self

from oncegate.ports.store import Store

SAFETY_LOOK = 30.0
"""Seconds after which a waiter polls without a notification. A notification is lost if its
process dies just after the commit."""


class Waiter:
    """Enter it, look, and then wait and look again for as long as `wait` returns True.

    Whatever is announced from the moment of entering ends the next wait, so nothing is missed.
    """

    def __init__(self, store: Store, topics: Iterable[str], seconds: float | None = None) -> None:
        self._store, self._topics = store, tuple(topics)
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._rouse: Callable[[], object] = lambda: None
        self._unsubscribe: Callable[[], None] = lambda: None
        self.woken = False

    def __enter__(self) -> Self:
        self._unsubscribe = self._store.subscribe(self.wake, *self._topics)
        return self

    def __exit__(self, *_: object) -> None:
        self._unsubscribe()

    def wake(self) -> None:
        """Any thread may call this."""
        if not self.woken:
            self.woken = True
            with suppress(RuntimeError):  # the waiter's event loop has closed
                self._rouse()

    def wait(self) -> bool:
        """Sleep until it is worth looking again. Returns False once the time is up."""
        event = threading.Event()
        self._rouse = event.set
        if not self.woken:
            event.wait(self._pause(SAFETY_LOOK))
        return self._may_look()

    async def wait_async(self, at_most: float = SAFETY_LOOK) -> bool:
        """`wait` for an event loop. It also ends after *at_most* seconds."""
        loop, event = asyncio.get_running_loop(), asyncio.Event()
        self._rouse = partial(loop.call_soon_threadsafe, event.set)
        if not self.woken:
            timer = loop.call_later(self._pause(at_most), event.set)
            try:
                await event.wait()
            finally:
                timer.cancel()
        return self._may_look()

    def _pause(self, at_most: float) -> float:
        # Add 2 ms, because a timer that fires early would cause one more poll.
        return max(0, min(at_most, self._deadline - time.monotonic() + 0.002))

    def _may_look(self) -> bool:
        if time.monotonic() >= self._deadline:
            return False
        self.woken = False
        return True
