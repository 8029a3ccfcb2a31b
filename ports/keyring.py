"""Hashing and encryption with the peppers. Each pepper has an id that does not reveal it."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.secret import Secret


class Keyring(Protocol):
    def newest(self) -> str: ...
    def ids(self) -> Sequence[str]:
        """Return the ids of all peppers, oldest first."""

    def holds(self, pepper_id: str, /) -> bool: ...
    def digest(self, pepper_id: str, secret: Secret, /) -> bytes:
        """Return the HMAC-SHA256 of *secret*, keyed with the pepper."""

    def seal(self, plain: bytes, context: str, /) -> tuple[str, bytes]:
        """Encrypt with the newest pepper, and return its id and the ciphertext.

        *context* is authenticated too, which binds the ciphertext to its row.
        """

    def unseal(self, pepper_id: str, sealed: bytes, context: str, /) -> bytes: ...
