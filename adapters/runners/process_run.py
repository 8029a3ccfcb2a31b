"""Stopping an attempt that runs in other processes, from any thread and at any moment."""

import math
import signal
import threading
import time
from abc import ABC, abstractmethod

from oncegate.adapters.outbound.outcomes import OVERDUE, STOPPED, Failure
from oncegate.adapters.runners.tree import Tree


class ProcessRun(ABC):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadline = math.inf
        self._stopped = self._killed = False

    def stop(self) -> None:
        with self._lock:
            if not self._stopped and (tree := self._running()):
                tree.terminate()
            self._stopped = True

    def kill(self) -> None:
        with self._lock:
            self._stopped = self._killed = True
            if tree := self._running():
                tree.kill()

    def allow_until(self, deadline: float, /) -> None:
        with self._lock:
            self._set_deadline(deadline)

    def _set_deadline(self, deadline: float) -> None:
        """The caller holds the lock."""
        self._deadline = deadline
        try:
            self._guard()
        except Failure:
            if tree := self._running():
                tree.kill()  # Nothing may run without a guardian.

    @abstractmethod
    def _running(self) -> Tree | None:
        """Return the attempt's processes, or None if there are none to signal."""

    @abstractmethod
    def _guard(self) -> None:
        """Tell the guardian the deadline, if anything runs."""

    def _pids(self) -> list[int]:
        with self._lock:
            return tree.pids() if (tree := self._running()) else []

    @property
    def _overdue(self) -> bool:
        return time.monotonic() >= self._deadline

    def _require_wanted(self) -> None:
        require_wanted(self._stopped, self._deadline)


def require_wanted(stopped: bool, deadline: float) -> None:
    if stopped or time.monotonic() >= deadline:
        raise Failure(STOPPED if stopped else OVERDUE)


def signal_name(exit_code: int) -> str:
    """Name the signal that a negative exit code stands for."""
    number = -exit_code
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")
