"""A few threads for one kind of slow work, so that a flood of it starves nothing else."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from oncegate.domain.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")


class Pool:
    """It holds at most *room* pieces of work, running or waiting, and refuses the next at once."""

    def __init__(self, name: str, threads: int, room: int) -> None:
        self._name, self._threads, self._room = name, threads, room
        # By process id: a fork inherits neither the threads nor their work.
        self._running: dict[int, tuple[ThreadPoolExecutor, threading.Semaphore]] = {}

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        executor, room = self._running.get(os.getpid()) or self._start()
        if not room.acquire(blocking=False):
            raise Unavailable(f"The queue for {self._name} is full.")
        future = executor.submit(work, *args, **kwargs)
        # Not when the caller stops waiting: the work may still be running then.
        future.add_done_callback(lambda _: room.release())
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        """Its threads end once they have done what they hold. A later call starts new ones."""
        self._running.clear()

    def _start(self) -> tuple[ThreadPoolExecutor, threading.Semaphore]:
        executor = ThreadPoolExecutor(self._threads, f"oncegate-{self._name}")
        return self._running.setdefault(os.getpid(), (executor, threading.Semaphore(self._room)))
