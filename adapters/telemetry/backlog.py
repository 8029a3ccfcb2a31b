"""Writing log lines from a thread, so that a slow reader of the log delays nothing else."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

ROOM = 10_000
"""The most lines to queue. Urgent lines are accepted up to twice as many."""
GATHER_SECONDS = 0.1
IDLE_SECONDS = 5
FLUSH_SECONDS = 1

_backlogs: "WeakSet[Backlog[Any]]" = WeakSet()


class Backlog(Generic[T]):
    """A bounded queue, with a thread that exists only while lines keep coming."""

    def __init__(self, write: Callable[[list[T]], None], on_loss: Callable[[int], None]) -> None:
        """*on_loss* is told how many lines were dropped, once writing works again."""
        self._write, self._on_loss = write, on_loss
        self._reset()
        _backlogs.add(self)

    def put(self, line: T, *, urgent: bool) -> None:
        if len(self._lines) >= (2 * ROOM if urgent else ROOM):
            self._drop(1)
            return
        self._lines.append(line)
        if not self._awake:
            self._wake()

    def flush(self) -> None:
        with self._changed:
            thread, self._flushing = self._thread, True
            self._changed.notify()
        if thread is not None and thread is not threading.current_thread():
            thread.join(FLUSH_SECONDS)

    def _reset(self) -> None:
        self.dropped = self._reported = 0
        self._lines: deque[T] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._awake = self._flushing = False

    def _drop(self, count: int) -> None:
        with self._changed:
            self.dropped += count

    def _wake(self) -> None:
        # If no thread can be started, the lines wait for the next one's attempt.
        with self._changed, suppress(RuntimeError):
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="oncegate-log", daemon=True)
                thread.start()
                self._thread, self._flushing = thread, False
            self._awake = True
            self._changed.notify()

    def _run(self) -> None:
        while self._await_lines():
            lines = [self._lines.popleft() for _ in range(len(self._lines))]
            try:
                self._write(lines)
            except Exception:  # A full disk or a broken handler must not end the log for good.
                self._drop(len(lines))
            else:
                if lost := self.dropped - self._reported:
                    self._reported += lost
                    self._on_loss(lost)
            with self._changed:  # Waking for each line would cost more than writing it.
                self._changed.wait_for(lambda: self._flushing, GATHER_SECONDS)

    def _await_lines(self) -> bool:
        with self._changed:
            self._awake = False
            self._changed.wait_for(lambda: self._lines or self._flushing, IDLE_SECONDS)
            self._awake = bool(self._lines)
            if not self._awake:
                self._thread = None
            return self._awake


@atexit.register
def _flush_all() -> None:
    for backlog in list(_backlogs):
        backlog.flush()


def _after_fork() -> None:
    """Empty the child's queues: it has no writer thread, and the parent writes those lines."""
    for backlog in _backlogs:
        backlog._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
