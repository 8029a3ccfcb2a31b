"""The event loop that async jobs share, so that a client made in one run works in the next."""

import asyncio
import math
import os
import threading
import time
from contextlib import suppress

UNRESPONSIVE = 2.0
"""Seconds after which a loop that has not answered a probe is given up."""


class _Loop:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        self.loop = asyncio.SelectorEventLoop()
        self.probed_at = math.inf
        """When the oldest probe that it has not answered was sent."""
        threading.Thread(target=self._run, name="oncegate-loop", daemon=True).start()

    def probe(self) -> None:
        self.probed_at = min(self.probed_at, time.monotonic())
        self.loop.call_soon_threadsafe(setattr, self, "probed_at", math.inf)

    def retire(self) -> None:
        """If the loop ever comes free, it finishes its tasks and then ends."""
        asyncio.run_coroutine_threadsafe(self._finish(), self.loop)

    async def _finish(self) -> None:
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        self._finished = True
        self.loop.stop()

    def _run(self) -> None:
        self._finished = False
        asyncio.set_event_loop(self.loop)
        while not self._finished:
            # A task that calls `sys.exit` or `loop.stop` must not end the other jobs' loop.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
        self.loop.close()


class SharedLoop:
    """It starts with the first async job, and is replaced only if a stopped job still blocks it."""

    _current: _Loop | None

    def __init__(self) -> None:
        self.forget()

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._current and time.monotonic() - self._current.probed_at > UNRESPONSIVE:
                self._current.retire()
                self._current = None
            self._current = self._current or _Loop()
            return self._current.loop

    def probe(self, loop: asyncio.AbstractEventLoop) -> None:
        """A job on *loop* has ignored its cancellation, so find out whether the loop is blocked."""
        with self._lock:
            if self._current and self._current.loop is loop:
                self._current.probe()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._current = None


shared = SharedLoop()
"""There is one for the whole process, because that is how long a module's clients live."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=shared.forget)  # the loop's thread does not cross a fork
