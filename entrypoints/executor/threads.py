"""Daemon threads, so that a function that never returns cannot keep the process from exiting."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue


def spawn(name: str, target: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=f"oncegate-{name}", daemon=True)
    thread.start()
    return thread


class JobThreads:
    """An unbounded pool. Work never waits for a busy thread, because that thread may be stuck."""

    def __init__(self) -> None:
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle: SimpleQueue[None] = SimpleQueue()
        """One entry for each thread that is free and not reserved."""
        self._count = 0

    def reserve(self) -> None:
        """Reserve a thread for one `submit`. Raises `RuntimeError` if none can be started."""
        try:
            self._idle.get_nowait()
        except Empty:
            spawn("job", self._serve)
            self._count += 1

    def submit(self, work: Callable[[], None]) -> None:
        self._work.put(work)

    def close(self) -> None:
        """Each thread ends when its work does."""
        for _ in range(self._count):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
            self._idle.put(None)
