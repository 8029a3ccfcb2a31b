"""Time-based codes, through pyotp."""

import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit

import pyotp

from oncegate.domain.secret import Secret


class PyOtp:
    def __init__(self, public_url: str | None) -> None:
        # The host's name tells several gates apart in one app. A colon would end the issuer.
        host = urlsplit(public_url or "").hostname
        self._issuer = f"Oncegate {host}" if host and ":" not in host else "Oncegate"

    def new_secret(self) -> Secret:
        return Secret(pyotp.random_base32())

    def uri(self, secret: Secret, account: str) -> Secret:
        totp = pyotp.TOTP(secret.value)
        return Secret(totp.provisioning_uri(name=account, issuer_name=self._issuer))

    def step_of(self, secret: Secret, code: Secret, steps: Iterable[int]) -> int | None:
        totp = pyotp.TOTP(secret.value)
        for step in steps:
            if hmac.compare_digest(totp.generate_otp(step).encode(), code.raw):
                return step
        return None
