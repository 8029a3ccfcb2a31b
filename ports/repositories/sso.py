"""Who people are at their identity provider, and the sign-ins that they have finished."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.people.sso import Identity


class Identities(Protocol):
    def lock(self, issuer: str, subject: str, /) -> Identity | None: ...
    def add(self, identity: Identity, /) -> None: ...
    def save(self, identity: Identity, /) -> None: ...
    def outdated(self, decisions: Collection[bytes], limit: int, /) -> Sequence[Identity]:
        """Those who have access by a decision that is none of these."""


class SpentStates(Protocol):
    def has(self, digest: bytes, /) -> bool: ...
    def add(self, digest: bytes, expires_at: datetime, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete those that have expired."""
