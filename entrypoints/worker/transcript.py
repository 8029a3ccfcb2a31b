"""A run's output on its way to the store, in bounded memory."""

import threading

from oncegate.domain.output import HEAD, TAIL, Printed


class Transcript:
    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._stored = 0
        self._lock = threading.Lock()

    @property
    def has_news(self) -> bool:
        return self._size > self._stored

    @property
    def offset(self) -> int:
        """Where the news begins."""
        return self._stored

    def write(self, data: bytes) -> None:
        with self._lock:
            room = HEAD - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            del self._tail[:-TAIL]
            self._size += len(data)

    def news(self) -> Printed:
        """It stays news until `stored` is told, so a failed write loses nothing."""
        with self._lock:
            fresh = self._size - self._stored
            tail = self._tail[-fresh:] if fresh else b""
            return Printed(bytes(self._head[self._stored :]), bytes(tail), fresh)

    def stored(self, printed: Printed) -> None:
        self._stored += printed.size
