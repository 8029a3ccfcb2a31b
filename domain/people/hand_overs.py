"""The hand-over of a sign-in from a browser to the command that waits for it on loopback.

The command makes a random verifier, and puts only its digest, the challenge, in the address that it
opens. The code that the browser brings back is useless without the verifier (RFC 7636, RFC 8252).
"""

import base64
import hashlib
import hmac
import re
from datetime import timedelta

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen

PAGE = "/tasks/command-line"
CODE_LIFETIME = timedelta(minutes=1)

_DIGITS_FOR_LETTERS = str.maketrans("018", "OIB")


class HandOver(Frozen):
    """What a command asks for. Any page or process can make such a request."""

    challenge: str
    port: int

    @classmethod
    def read(cls, challenge: str, port: str) -> "HandOver":
        is_port = re.fullmatch("[0-9]{4,5}", port) and 1024 <= int(port) <= 65535
        if not (is_port and re.fullmatch("[0-9a-f]{64}", challenge)):
            raise Invalid(
                message(
                    "hand_over_address",
                    "This address is incomplete; open the one that 'oncegate login' prints.",
                )
            )
        return cls(challenge, int(port))

    @property
    def listener(self) -> str:
        """The only place to which the browser takes the code."""
        return f"http://127.0.0.1:{self.port}"

    @property
    def confirmation(self) -> str:
        """What the terminal shows and the person types, which no page of the gate shows.

        A request that someone else began thus fails, even if the person is expecting one. It has 60
        bits, so that no one can find another request with the same text while the command waits.
        """
        digest = hashlib.sha256(f"{self.challenge} {self.port}".encode()).digest()
        text = base64.b32encode(digest).decode()
        return f"{text[:4]}-{text[4:8]}-{text[8:12]}"

    def require_confirmed(self, typed: str) -> None:
        plain = Secret(re.sub(r"[\s-]", "", typed).upper().translate(_DIGITS_FOR_LETTERS))
        if not hmac.compare_digest(plain.raw, self.confirmation.replace("-", "").encode()):
            raise Invalid(
                message(
                    "hand_over_unconfirmed",
                    "That is not the code of the command that opened this page. Check it, or "
                    "open the address that your terminal shows.",
                )
            )


def challenge_of(verifier: Secret) -> str:
    return verifier.sha256.hex()
