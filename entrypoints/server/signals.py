"""The signals that end a process that serves or works."""

import mmap
import os
import signal
from collections.abc import Callable


class Stop:
    """Notes SIGTERM or SIGINT, after which the process drains. A second Ctrl-C kills it."""

    def __init__(self) -> None:
        self._first_process, self._signalled = os.getpid(), False
        self.before_abort: Callable[[], None] = lambda: None
        self._interrupted = mmap.mmap(-1, 1)  # The processes that `serve` forks share it.
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._handle)

    @property
    def asked(self) -> bool:
        """Whether a signal came, or this child's parent died and left it holding the port."""
        return self._signalled or self._first_process not in (os.getpid(), os.getppid())

    @property
    def ends_commands(self) -> bool:
        """Whether Ctrl-C came, or this is a container's first process, which nothing outlives."""
        return bool(self._interrupted[0]) or self._first_process == 1

    def _handle(self, number: int, frame: object) -> None:
        if number == signal.SIGINT:
            self._interrupted[0] = 1
            signal.signal(signal.SIGINT, self._abort)
        self._signalled = True

    def _abort(self, number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.before_abort()
        signal.raise_signal(signal.SIGINT)
