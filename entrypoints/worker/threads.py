"""The worker's threads. They are daemons, so a function that never returns cannot hold up exit."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


def spawn(name: str, target: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=f"oncegate-{name}", daemon=True)
    thread.start()
    return thread


class JobThreads:
    """Threads that are used again. Work never waits for one, since any of them may be stuck."""

    def __init__(self) -> None:
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._count = 0

    def reserve(self) -> None:
        """Make sure of a thread for one `submit`. It raises if the system has none to give."""
        if not self._idle.acquire(blocking=False):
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
            self._idle.release()
