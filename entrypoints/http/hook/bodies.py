"""The memory that the bodies of all deliveries share.

Most proofs can be checked only once the whole body is here, so a stranger can make the gate hold
one. When memory runs out, the body that has been arriving for longest is dropped. Sending slowly
therefore keeps no one else out.
"""

import mmap
from contextlib import suppress

from oncegate.domain.errors import RateLimited
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.usecases.hooks.hook_deliveries import SMALL_BODY

TOTAL = 64 * 2**20
KEPT_FOR_SMALL = 12 * 2**20


class BodyBudget:
    """The bytes that all bodies hold. Only one event loop uses it, so it needs no lock."""

    def __init__(self) -> None:
        self.used = 0
        self.arriving: dict[Body, None] = {}
        """The bodies that are not complete yet, the oldest first."""


class Body:
    """One request's body, which counts against the budget until it is released.

    A large one lives in a memory map, which takes pages as they are written and returns them when
    it is closed. Growing buffers would fragment the heap, to twice the budget.
    """

    def __init__(self, budget: BodyBudget) -> None:
        self.data = memoryview(b"")
        """The whole body, once `complete` has been called."""
        self._buffer: bytearray | mmap.mmap = bytearray()
        self._size = 0
        self._budget = budget
        budget.arriving[self] = None

    def append(self, chunk: bytes) -> None:
        budget, size = self._budget, self._size + len(chunk)
        ceiling = TOTAL if size <= SMALL_BODY else TOTAL - KEPT_FOR_SMALL
        while self in budget.arriving and budget.used + len(chunk) > ceiling:
            next(iter(budget.arriving)).release()
        self._require_kept()
        if size > SMALL_BODY and isinstance(small := self._buffer, bytearray):
            self._buffer = mmap.mmap(-1, MAX_BODY, access=mmap.ACCESS_COPY)
            self._buffer[: self._size] = small
        self._buffer[self._size : size] = chunk
        self._size = size
        budget.used += len(chunk)

    def complete(self) -> memoryview:
        self._require_kept()
        del self._budget.arriving[self]
        self.data = memoryview(self._buffer)[: self._size]
        return self.data

    def release(self) -> None:
        self._budget.arriving.pop(self, None)
        self._budget.used -= self._size
        with suppress(BufferError):  # The thread of a cancelled request may still be reading it.
            self.data.release()  # A traceback may refer to the view, which must not keep the map.
        self._buffer, self._size = bytearray(), 0

    def _require_kept(self) -> None:
        if self not in self._budget.arriving:
            raise RateLimited(1)
