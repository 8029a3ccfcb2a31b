"""The time-based codes that authenticator apps show (RFC 6238)."""

from collections.abc import Iterable
from typing import Protocol

from oncegate.domain.secret import Secret


class Totp(Protocol):
    def new_secret(self) -> Secret: ...

    def uri(self, secret: Secret, account: str, /) -> Secret:
        """The `otpauth` URI that an app reads from a QR code."""

    def step_of(self, secret: Secret, code: Secret, steps: Iterable[int], /) -> int | None:
        """Return the first of the time *steps* for which *code* is valid, or None."""
