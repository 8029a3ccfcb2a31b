"""Sending one message of the worker protocol, and telling the gate's answer from a proxy's."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, Self, TypeVar

import httpx2
import msgspec

from oncegate.domain.errors import InvalidToken, Misconfigured, Unavailable
from oncegate.domain.values import Frozen
from oncegate.entrypoints import connecting

T = TypeVar("T")

MAX_ANSWER = 64 * 1024 * 1024
CONNECT_SECONDS = 5


class Transport(Protocol):
    """Several threads may use it at once."""

    def post(self, path: str, body: bytes, answer: type[T], seconds: float, /) -> T:
        """Return the gate's answer.

        Raises `InvalidToken` only if the gate itself has refused the credential, `Misconfigured` if
        someone must mend something, and otherwise `Unavailable`.
        """

    def close(self) -> None: ...


class _Envelope(Frozen):
    code: int
    message: str
    timestamp: int
    data: msgspec.Raw
    detail: str = ""


class HttpTransport:
    def __init__(self, http: httpx2.Client, headers: Mapping[str, str]) -> None:
        self._http, self._url = http, str(http.base_url).rstrip("/")
        self._headers = {**headers, "Content-Type": "application/json"}

    @classmethod
    def to(cls, url: str, ca_file: Path | None, headers: Mapping[str, str]) -> Self:
        return cls(connecting.http_client(connecting.checked_url(url), ca_file), headers)

    def post(self, path: str, body: bytes, answer: type[T], seconds: float, /) -> T:
        status, content = self._send(path, body, seconds)
        try:
            envelope = msgspec.json.decode(content, type=_Envelope)
            if status == envelope.code == 200:
                return msgspec.json.decode(envelope.data, type=answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            is_transient = status >= 500 or status in (408, 429)
            raise (Unavailable if is_transient else Misconfigured)(
                f"{self._url} answered with the status {status}, but not as a gate does; "
                "check the URL, and any proxy in front of the gate."
            ) from None
        if (status, envelope.code, envelope.message) == (401, 401, InvalidToken.code):
            raise InvalidToken
        if status == 404:
            raise Misconfigured(
                f"The gate has no route for workers below {self._url}; "
                "check the URL's path, or upgrade the gate."
            )
        is_transient = status >= 500 or status in (408, 429)
        raise (Unavailable if is_transient else Misconfigured)(
            f"The gate refused the request: {envelope.detail:.300}"
        )

    def close(self) -> None:
        self._http.close()

    def _send(self, path: str, body: bytes, seconds: float) -> tuple[int, bytes]:
        deadline, content = time.monotonic() + seconds, bytearray()
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        try:
            with self._http.stream(
                "POST", self._url + path, content=body, headers=self._headers, timeout=timeout
            ) as response:
                # The library's timeout is for each read, so an answer that drips would never end.
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_ANSWER or time.monotonic() > deadline:
                        raise httpx2.ReadError("The answer does not end.")
                return response.status_code, bytes(content)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise connecting.unreached(self._url, error) from None
        except httpx2.RequestError:
            raise Unavailable(f"No whole answer came from {self._url}.") from None
