"""The signals that end a process that serves or works."""

import os
import signal


class Stop:
    """Notes SIGTERM or SIGINT, after which the process drains. A second Ctrl-C kills it."""

    def __init__(self) -> None:
        self._first_process, self._signalled = os.getpid(), False
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._handle)

    @property
    def asked(self) -> bool:
        """Whether a signal came, or this child's parent died and left it holding the port."""
        return self._signalled or self._first_process not in (os.getpid(), os.getppid())

    def _handle(self, number: int, frame: object) -> None:
        self._signalled = True
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
