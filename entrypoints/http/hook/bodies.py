"""The memory that the bodies of all deliveries share.

Most proofs can be checked only once the whole body is here, so a stranger can make the gate hold
one. When memory runs out, the body that has been arriving for longest is dropped. Sending slowly
therefore keeps no one else out.
"""

from oncegate.domain.errors import RateLimited
from oncegate.usecases.hook_deliveries import SMALL_BODY

TOTAL = 64 * 2**20
KEPT_FOR_SMALL = 12 * 2**20


class BodyBudget:
    """It is used from one event loop, and needs no lock."""

    def __init__(self) -> None:
        self.used = 0
        self.arriving: dict[Body, None] = {}
        """The bodies that are not complete yet, the oldest first."""


class Body:
    """It counts against the budget until it is released."""

    def __init__(self, budget: BodyBudget) -> None:
        self.data = bytearray()
        self._budget = budget
        budget.arriving[self] = None

    def append(self, chunk: bytes) -> None:
        budget = self._budget
        is_small = len(self.data) + len(chunk) <= SMALL_BODY
        ceiling = TOTAL if is_small else TOTAL - KEPT_FOR_SMALL
        while self in budget.arriving and budget.used + len(chunk) > ceiling:
            next(iter(budget.arriving)).release()
        self._require_kept()
        self.data += chunk
        budget.used += len(chunk)

    def complete(self) -> bytearray:
        self._require_kept()
        del self._budget.arriving[self]
        return self.data

    def release(self) -> None:
        self._budget.arriving.pop(self, None)
        self._budget.used -= len(self.data)
        self.data = bytearray()

    def _require_kept(self) -> None:
        if self not in self._budget.arriving:
            raise RateLimited(1)
