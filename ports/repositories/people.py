"""Users, their sessions, their second factors and their identities from single sign-on."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.people.sessions import Session
from oncegate.domain.people.sso import Identity
from oncegate.domain.people.users import User
from oncegate.domain.secret import Secret


class Users(Protocol):
    def get(self, user_id: str, /) -> User | None: ...
    def named(self, name: str, /) -> User | None: ...
    def lock(self, name: str, /) -> User | None: ...
    def add(self, user: User, /) -> None: ...
    def save(self, user: User, /) -> None: ...
    def page(self, tenant: str, paging: Paging, /) -> Page[User]: ...


class Sessions(Protocol):
    def get(self, digest: bytes, /) -> Session | None: ...
    def add(self, session: Session, /) -> None: ...
    def remove(self, digest: bytes, /) -> None: ...
    def touch(self, digest: bytes, /) -> None:
        """Record that the session is active now."""

    def page(self, user: User, idle: timedelta | None, paging: Paging, /) -> Page[Session]:
        """List the user's active sessions, newest first."""

    def remove_others(self, user: User, kept: bytes, /) -> int: ...


class SecondFactors(Protocol):
    """Lock the user before changing their second factor."""

    def get(self, user_id: str, /) -> SecondFactor | None: ...
    def secret(self, user_id: str, /) -> Secret: ...

    def put(self, factor: SecondFactor, secret: Secret, /) -> None:
        """Store the factor and its secret, replacing any that the user had."""

    def save(self, factor: SecondFactor, /) -> None: ...
    def remove(self, user_id: str, /) -> None: ...

    def reseal(self, limit: int, /) -> int:
        """Re-encrypt up to *limit* secrets with the newest pepper, and return their count."""


class Identities(Protocol):
    def lock(self, issuer: str, subject: str, /) -> Identity | None: ...
    def add(self, identity: Identity, /) -> None: ...
    def save(self, identity: Identity, /) -> None: ...
    def outdated(self, decisions: Collection[bytes], limit: int, /) -> Sequence[Identity]:
        """Return the identities that have access through a decision that is not in *decisions*."""


class SpentStates(Protocol):
    """What makes a ticket single-use: a single sign-on's state, or a hand-over's verifier."""

    def has(self, digest: bytes, /) -> bool: ...
    def add(self, digest: bytes, expires_at: datetime, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete up to *limit* expired states."""
