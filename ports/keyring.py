"""The peppers, and what is done with them. Each is known by an id that does not reveal it."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.secret import Secret


class Keyring(Protocol):
    def newest(self) -> str: ...
    def ids(self) -> Sequence[str]:
        """Oldest first."""

    def holds(self, pepper_id: str, /) -> bool: ...
    def digest(self, pepper_id: str, secret: Secret, /) -> bytes:
        """HMAC-SHA256 under that pepper."""

    def seal(self, plain: bytes, context: str, /) -> tuple[str, bytes]:
        """Encrypt under the newest pepper, whose id comes first. *context* binds it to its row."""

    def unseal(self, pepper_id: str, sealed: bytes, context: str, /) -> bytes: ...
