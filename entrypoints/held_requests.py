"""The requests that one process holds: how many there may be, and whose turn it is for work."""

import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.waiting import Waiter
from oncegate.ports.store import Store

MOST = 50_000
MOST_FOR_A_CREDENTIAL = 1_000


class HeldRequests:
    """The budget. Each held request keeps a descriptor, and jobs need descriptors too."""

    def __init__(self) -> None:
        self.ended = False
        self._lock = threading.Lock()
        self._waiters: set[Waiter] = set()
        self._counts: Counter[tuple[str, ...]] = Counter()

    def __len__(self) -> int:
        return len(self._waiters)

    def end_all(self) -> None:
        """Have every held request answer now, and hold no more. A signal handler may call this."""
        self.ended = True
        for waiter in self._waiters.copy():
            waiter.wake()

    @contextmanager
    def place(self, waiter: Waiter, tenant: str, credential: str) -> Iterator[None]:
        """Alone, a tenant can fill three quarters of the places and a credential half of them.

        Each share is measured against the places that are still free, so that even several greedy
        callers leave some for the next.
        """
        owners = (tenant,), (tenant, credential)
        with self._lock:
            free = places() - len(self._waiters)
            of_tenant, of_credential = (self._counts[owner] for owner in owners)
            if of_tenant >= 3 * free or of_credential >= min(free, MOST_FOR_A_CREDENTIAL):
                raise Unavailable("Too many requests are waiting.")
            self._waiters.add(waiter)
            self._counts.update(owners)
        try:
            yield
        finally:
            with self._lock:
                self._waiters.remove(waiter)
                self._counts.subtract(owners)
                for owner in owners:
                    if not self._counts[owner]:
                        del self._counts[owner]


def places() -> int:
    """Half of the descriptors that this process may open."""
    descriptors = 1024
    with suppress(AttributeError):  # Windows has no sysconf
        descriptors = os.sysconf("SC_OPEN_MAX")
    return min(MOST, descriptors // 2) if descriptors > 0 else MOST


class WorkLines:
    """Waiters stand in one line for each topic of work, and news wakes only the first of a line.

    If that one leaves before it has seen that no work is left, the next is woken in its place.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._lines: dict[str, OrderedDict[Waiter, None]] = {}
        self._unsubscribe: dict[str, Callable[[], None]] = {}

    def join(self, waiter: Waiter, topics: Collection[str]) -> None:
        with self._lock:
            for topic in topics:
                if topic not in self._lines:
                    wake = partial(self._wake_first, topic)
                    self._unsubscribe[topic] = self._store.subscribe(wake, topic)
                    self._lines[topic] = OrderedDict()
                self._lines[topic][waiter] = None

    def is_first(self, waiter: Waiter, topics: Collection[str]) -> bool:
        with self._lock:
            return any(self._first(topic) is waiter for topic in topics)

    def leave(self, waiter: Waiter, topics: Collection[str], *, saw_no_work: bool) -> None:
        with self._lock:
            for topic in self._lines.keys() & topics:
                was_first = self._first(topic) is waiter
                self._lines[topic].pop(waiter, None)
                if (successor := self._first(topic)) is None:
                    del self._lines[topic]
                    self._unsubscribe.pop(topic)()
                elif was_first and (waiter.woken or not saw_no_work):
                    successor.wake()

    def _wake_first(self, topic: str) -> None:
        with self._lock:
            if (first := self._first(topic)) is not None:
                first.wake()

    def _first(self, topic: str) -> Waiter | None:
        return next(iter(self._lines.get(topic, ())), None)
