"""A run's output on its way to the source, in no more memory than the job's output limit."""

import copy
import threading

from oncegate.domain.runs.output import KEPT, NewOutput, kept_at_each_end

MOST_AT_ONCE = KEPT
"""The most bytes in one report, so that a job with a high limit delays no other."""


class OutputBuffer:
    """Holds what is not yet stored of the output's head and tail."""

    def __init__(self, limit: int | None = None) -> None:
        self._each_end = kept_at_each_end(limit)
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._stored = 0
        self._lock = threading.Lock()

    @property
    def has_unsaved(self) -> bool:
        return self._size > self._stored

    @property
    def has_backlog(self) -> bool:
        """Whether what is unsaved needs more than one write."""
        with self._lock:
            return len(self._head) + len(self._tail) > MOST_AT_ONCE

    @property
    def offset(self) -> int:
        """Where the unsaved output begins."""
        return self._stored

    def write(self, data: bytes) -> None:
        with self._lock:
            room = max(self._each_end - self._size, 0)
            self._head += data[:room]
            self._tail += data[room:]
            del self._tail[: -self._each_end]
            self._size += len(data)

    def news(self) -> NewOutput:
        """The next part to store. It is kept until `stored` is called, in case the write fails."""
        with self._lock:
            head = bytes(self._head[:MOST_AT_ONCE])
            tail = bytes(self._tail[: MOST_AT_ONCE - len(head)])
            if not tail:
                return NewOutput(head, b"", len(head))
            end = self._size - len(self._tail) + len(tail)
            return NewOutput(head, tail, end - self._stored)

    def copy(self) -> "OutputBuffer":
        with self._lock:
            twin = copy.copy(self)
            twin._head, twin._tail = self._head.copy(), self._tail.copy()
        return twin

    def stored(self, printed: NewOutput) -> None:
        with self._lock:
            self._stored += printed.size
            del self._head[: len(printed.head)]
            del self._tail[: max(len(self._tail) - (self._size - self._stored), 0)]
