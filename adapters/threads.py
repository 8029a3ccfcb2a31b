"""A few threads for one kind of slow work, so that a flood of it starves nothing else."""

import asyncio
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from oncegate.domain.errors import RateLimited, Unavailable
from oncegate.domain.values import Frozen

P = ParamSpec("P")
T = TypeVar("T")


class Pool:
    """It holds at most *room* calls, running or waiting, and refuses the next at once.

    A call that has waited *patience* seconds for a thread fails instead of running.
    """

    def __init__(self, name: str, threads: int, room: int, patience: float | None = None) -> None:
        self._new_queue = partial(_Queue, name, threads, room, patience)
        # By process id: a fork inherits neither the threads nor their work.
        self._queues: dict[int, _Queue] = {}

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self.submit(partial(work, *args, **kwargs)))

    async def run_for(
        self, key: Hashable, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`run`, within the fair share of *key*, which may be a tenant.

        Keys take turns, and one key runs on at most half of the threads. A key that holds as many
        places as are still free gets `RateLimited`, which leaves room for the others.
        """
        return await asyncio.wrap_future(self.submit(partial(work, *args, **kwargs), key))

    def submit(self, work: Callable[[], T], key: Hashable = None) -> Future[T]:
        pid = os.getpid()
        queue = self._queues.get(pid) or self._queues.setdefault(pid, self._new_queue())
        return queue.add(work, key)

    def close(self, *, wait: bool = False) -> None:
        """End the threads once the queued calls are done. A later call starts new threads."""
        if (queue := self._queues.pop(os.getpid(), None)) is not None:
            queue.executor.shutdown(wait)


class _Call(Frozen):
    work: Callable[[], Any]
    key: Hashable
    future: Future[Any]
    arrived: float


class _Queue:
    """The calls of one process. Those with the key None are not held to a share."""

    def __init__(self, name: str, threads: int, room: int, patience: float | None) -> None:
        self.executor = ThreadPoolExecutor(threads, f"oncegate-{name}")
        self._name, self._threads, self._patience = name, threads, patience
        self._free, self._busy_threads = room, 0
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, deque[_Call]] = {}  # in the order of the keys' turns
        self._running: Counter[Hashable] = Counter()

    def add(self, work: Callable[[], T], key: Hashable) -> Future[T]:
        call = _Call(work, key, Future(), time.monotonic())
        with self._lock:
            held = self._running[key] + len(self._waiting.get(key, ()))
            if key is not None and held and held >= self._free:
                raise RateLimited(1)
            if not self._free:
                raise Unavailable(f"Too many calls are waiting for the {self._name} threads.")
            if self._busy_threads < self._threads:
                try:
                    self.executor.submit(self._work)
                except RuntimeError:  # it is closing, or the process may have no more threads
                    raise Unavailable(f"The {self._name} threads cannot start.") from None
                self._busy_threads += 1
            self._free -= 1
            self._waiting.setdefault(key, deque()).append(call)
        return call.future

    def _work(self) -> None:
        while (call := self._next()) is not None:
            answer = self._run(call) if call.future.set_running_or_notify_cancel() else None
            # Free the place before answering, so that the caller's next call is not refused.
            with self._lock:
                self._free += 1
                self._running -= Counter([call.key])
                if call.key in self._waiting:  # keys that came meanwhile go before it
                    self._waiting[call.key] = self._waiting.pop(call.key)
            if answer is not None:
                answer()

    def _next(self) -> _Call | None:
        share = max(1, self._threads // 2)
        with self._lock:
            for key, calls in self._waiting.items():
                if key is None or self._running[key] < share:
                    call = calls.popleft()
                    del self._waiting[key]
                    if calls:
                        self._waiting[key] = calls
                    self._running[key] += 1
                    return call
            self._busy_threads = max(0, self._busy_threads - 1)
            return None

    def _run(self, call: _Call) -> Callable[[], None]:
        """Run the call, and return a function that sets its future's result or error."""
        if self._patience is not None and time.monotonic() - call.arrived > self._patience:
            late = Unavailable(f"The {self._name} threads are too far behind.")
            return partial(call.future.set_exception, late)
        try:
            return partial(call.future.set_result, call.work())
        except BaseException as error:
            return partial(call.future.set_exception, error)
