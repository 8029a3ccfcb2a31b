"""A background duty that repeats on a thread of its own."""

import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack

from oncegate.entrypoints.executor.threads import spawn
from oncegate.entrypoints.runtime import Runtime

POLL = 0.25
AFTER_FAILURE = 1.0
STOP_SECONDS = 2.0


class Service(ABC):
    name: str
    """The name of the thread, and of the log event for a step that fails."""
    wakes_on: tuple[str, ...] = ()
    """The `ports.topics` that end its wait between two steps."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stopping, self._wake = threading.Event(), threading.Event()

    @abstractmethod
    def step(self) -> float:
        """Do one piece of work, and return the seconds to wait before the next."""

    def rest(self, seconds: float) -> None:
        """Pause within a step. Unlike the wait between steps, no announcement ends it."""
        self._stopping.wait(seconds)

    def start(self) -> None:
        self._thread = spawn(self.name, self._repeat)

    def stop(self, patience: float = STOP_SECONDS) -> None:
        """Wait *patience* seconds for the step. Any worker can repeat a step that is cut off."""
        self._stopping.set()
        self._wake.set()
        self._thread.join(patience)

    def _repeat(self) -> None:
        with ExitStack() as cleanup:
            if self.wakes_on:
                cleanup.callback(self._runtime.store.subscribe(self._wake.set, *self.wakes_on))
            while not self._stopping.is_set():
                try:
                    self._wake.wait(self.step())
                except Exception as error:
                    self._runtime.log.failure(self.name, error)
                    self.rest(AFTER_FAILURE)
                self._wake.clear()
