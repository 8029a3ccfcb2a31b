"""A wrapper that keeps secret text out of logs, and base64url encoding for tokens."""

import base64
import hashlib

from oncegate.domain.values import Hidden, Variant

MASK = "********"


class Secret(Variant):
    """Text that stays out of logs and tracebacks until someone asks for its `value`."""

    value: Hidden[str]

    def __repr__(self) -> str:
        return f"Secret({MASK})"

    @property
    def raw(self) -> bytes:
        # Allow lone surrogates, so that a credential with one is refused as wrong and raises
        # nothing.
        return self.value.encode(errors="surrogatepass")

    @property
    def sha256(self) -> bytes:
        return hashlib.sha256(self.raw).digest()


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
