"""The sessions of people who are signed in."""

from datetime import timedelta
from typing import Protocol

from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.sessions import Session
from oncegate.domain.people.users import User


class Sessions(Protocol):
    def get(self, digest: bytes, /) -> Session | None: ...
    def add(self, session: Session, /) -> None: ...
    def remove(self, digest: bytes, /) -> None: ...
    def touch(self, digest: bytes, /) -> None:
        """Record that the session is active now."""

    def page(self, user: User, idle: timedelta | None, paging: Paging, /) -> Page[Session]:
        """The user's sessions that are in force, newest first."""

    def remove_others(self, user: User, kept: bytes, /) -> int: ...
