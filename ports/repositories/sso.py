"""Single sign-on identities, and the `state` values of the sign-ins that have completed."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.people.sso import Identity


class Identities(Protocol):
    def lock(self, issuer: str, subject: str, /) -> Identity | None: ...
    def add(self, identity: Identity, /) -> None: ...
    def save(self, identity: Identity, /) -> None: ...
    def outdated(self, decisions: Collection[bytes], limit: int, /) -> Sequence[Identity]:
        """Return the identities that have access through a decision that is not in *decisions*."""


class SpentStates(Protocol):
    def has(self, digest: bytes, /) -> bool: ...
    def add(self, digest: bytes, expires_at: datetime, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete up to *limit* expired states."""
