"""Long polls in one process: how many may wait, and which of them is woken for new work."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.shares import Shares
from oncegate.entrypoints.waiting import Waiter
from oncegate.ports.store import Store

MOST = 50_000
MOST_FOR_A_CREDENTIAL = 1_000


class HeldRequests:
    """Limits the waiting requests, because each keeps a descriptor that jobs may need."""

    def __init__(self) -> None:
        self.ended = False
        self._lock = threading.Lock()
        self._waiters: set[Waiter] = set()
        self._places = Shares()

    def __len__(self) -> int:
        return len(self._waiters)

    def end_all(self) -> None:
        """Have every held request answer now, and hold no more. A signal handler may call this."""
        self.ended = True
        for waiter in self._waiters.copy():
            waiter.wake()

    @contextmanager
    def place(self, waiter: Waiter, tenant: str, credential: str) -> Iterator[None]:
        """Take a place for *waiter*, or raise `Unavailable` if its owner's share is used up."""
        owner = tenant, credential
        with self._lock:
            at_limit = self._places.used[owner] >= MOST_FOR_A_CREDENTIAL
            if at_limit or not self._places.has_room(owner, places()):
                raise Unavailable("Too many requests are waiting.")
            self._waiters.add(waiter)
            self._places.add(owner, 1)
        try:
            yield
        finally:
            with self._lock:
                self._waiters.remove(waiter)
                self._places.add(owner, -1)


def places() -> int:
    """Half of the descriptors that this process may open."""
    descriptors = 1024
    with suppress(AttributeError):  # Windows has no sysconf
        descriptors = os.sysconf("SC_OPEN_MAX")
    return min(MOST, descriptors // 2) if descriptors > 0 else MOST


class Line(NamedTuple):
    topic: str
    abilities: Hashable = None


class WorkLines:
    """Waiters queue in one line for each topic of work, and a commit wakes only the first in line.

    If the first leaves while work may remain, the next waiter is woken in its place.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._lines: dict[Line, OrderedDict[Waiter, None]] = {}
        self._unsubscribe: dict[Line, Callable[[], None]] = {}

    def join(self, waiter: Waiter, lines: Collection[Line]) -> None:
        with self._lock:
            for line in lines:
                if line not in self._lines:
                    wake = partial(self._wake_first, line)
                    self._unsubscribe[line] = self._store.subscribe(wake, line.topic)
                    self._lines[line] = OrderedDict()
                self._lines[line][waiter] = None

    def is_first(self, waiter: Waiter, lines: Collection[Line]) -> bool:
        with self._lock:
            return any(self._first(line) is waiter for line in lines)

    def leave(self, waiter: Waiter, lines: Collection[Line], *, saw_no_work: bool) -> None:
        with self._lock:
            for line in self._lines.keys() & lines:
                was_first = self._first(line) is waiter
                self._lines[line].pop(waiter, None)
                if (successor := self._first(line)) is None:
                    del self._lines[line]
                    self._unsubscribe.pop(line)()
                elif was_first and (waiter.woken or not saw_no_work):
                    successor.wake()

    def _wake_first(self, line: Line) -> None:
        with self._lock:
            if (first := self._first(line)) is not None:
                first.wake()

    def _first(self, line: Line) -> Waiter | None:
        return next(iter(self._lines.get(line, ())), None)
