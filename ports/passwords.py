"""Slow password hashing. Never call it inside a transaction, or on an event loop."""

from typing import Protocol

from oncegate.domain.secret import Secret


class Passwords(Protocol):
    def hash(self, password: Secret, /) -> str: ...
    def verify(self, password: Secret, stored: str | None, /) -> bool:
        """Check a password. If *stored* is None, take just as long and return False."""

    def is_common(self, password: Secret, /) -> bool: ...
