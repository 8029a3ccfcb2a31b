"""A run's output on its way to the store, in bounded memory."""

import threading

from oncegate.domain.output import HEAD, TAIL, NewOutput


class OutputBuffer:
    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._stored = 0
        self._lock = threading.Lock()

    @property
    def has_unsaved(self) -> bool:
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

    def news(self) -> NewOutput:
        """It stays news until `stored` is told, so a failed write loses nothing."""
        with self._lock:
            fresh = self._size - self._stored
            tail = self._tail[-fresh:] if fresh else b""
            return NewOutput(bytes(self._head[self._stored :]), bytes(tail), fresh)

    def stored(self, printed: NewOutput) -> None:
        self._stored += printed.size
