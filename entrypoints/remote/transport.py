"""What carries the messages of the worker protocol: HTTPS, or the command worker's socket."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

from oncegate.domain.errors import Misconfigured
from oncegate.domain.runs.files import Offer

T = TypeVar("T")


class Refused(Misconfigured):
    """The gate itself, and not a proxy, has refused the request."""


class Transport(Protocol):
    """Several threads may use it at once."""

    def post(self, path: str, body: bytes, answer: type[T], seconds: float, /) -> T:
        """Return the gate's answer.

        Raises `InvalidToken` only if the gate itself has refused the credential, `Misconfigured` if
        someone must mend something, `Conflict` for a file that the gate will not take or give, and
        otherwise `Unavailable`. The other methods raise the same.
        """

    def upload(self, offer: Offer, chunks: Iterator[bytes], seconds: float, /) -> None: ...
    def download(self, path: str, body: bytes, seconds: float, /) -> Iterator[bytes]: ...

    def close(self) -> None: ...
