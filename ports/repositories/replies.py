"""The idempotency records of a host's routes."""

from datetime import datetime
from typing import Protocol

from oncegate.domain.access.host_replies import IdempotencyRecord


class Replies(Protocol):
    def lock(self, slot: bytes, /) -> IdempotencyRecord | None: ...
    def add(self, reply: IdempotencyRecord, /) -> None: ...
    def save(self, reply: IdempotencyRecord, /) -> None: ...
    def remove(self, slot: bytes, /) -> None: ...
    def extend_leases(self, until: datetime, /) -> None:
        """Extend the lease of every running handler to *until*."""

    def purge(self, limit: int, /) -> int: ...
