"""Sending a message over HTTPS, and telling the gate's answer from a proxy's."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Self, TypeVar
from urllib.parse import urlencode

import httpx2
import msgspec

from oncegate.domain.errors import Conflict, InvalidToken, Misconfigured, Unavailable
from oncegate.domain.runs.files import Offer
from oncegate.domain.values import Frozen
from oncegate.entrypoints import connecting
from oncegate.entrypoints.remote.transport import Refused
from oncegate.ports.worker_protocol import FILE_PATH

T = TypeVar("T")

MAX_ANSWER = 64 * 1024 * 1024
CONNECT_SECONDS = 5
_BYTES = "application/octet-stream"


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
        with self._request(path, body, seconds) as response:
            return self._open(response, answer, seconds)

    def upload(self, offer: Offer, chunks: Iterator[bytes], seconds: float, /) -> None:
        path = f"{FILE_PATH}?{urlencode(msgspec.structs.asdict(offer))}"
        headers = {"Content-Type": _BYTES, "Content-Length": str(offer.size)}
        with self._request(path, chunks, seconds, headers) as response:
            self._open(response, NoneType, seconds)

    def download(self, path: str, body: bytes, seconds: float, /) -> Iterator[bytes]:
        with self._request(path, body, seconds) as response:
            if response.status_code != 200 or "Content-Disposition" not in response.headers:
                self._open(response, NoneType, seconds)
            yield from response.iter_bytes()

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _request(
        self,
        path: str,
        body: bytes | Iterator[bytes],
        seconds: float,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[httpx2.Response]:
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        headers = {**self._headers, **(headers or {})}
        try:
            with self._http.stream(
                "POST", self._url + path, content=body, headers=headers, timeout=timeout
            ) as response:
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise connecting.unreached(self._url, error) from None
        except httpx2.RequestError as error:
            raise connecting.unanswered(self._url, error) from None

    def _open(self, response: httpx2.Response, answer: type[T], seconds: float) -> T:
        """Return the data in the answer's envelope, or raise its refusal."""
        status, content = response.status_code, _read(response, seconds)
        is_transient = status >= 500 or status in (408, 429)
        try:
            envelope = msgspec.json.decode(content, type=_Envelope)
            if status == envelope.code == 200:
                return msgspec.json.decode(envelope.data, type=answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise (Unavailable if is_transient else Misconfigured)(
                f"{self._url} answered with the status {status}, but not as a gate does; "
                "check the URL, and any proxy in front of the gate."
            ) from None
        if (status, envelope.code, envelope.message) == (401, 401, InvalidToken.code):
            raise InvalidToken
        if status == 404:
            raise Refused(
                f"The gate has no route for workers below {self._url}; "
                "check the URL's path, or upgrade the gate."
            )
        if status == 409:
            raise Conflict(f"{envelope.detail:.300}")
        raise (Unavailable if is_transient else Refused)(
            f"The gate refused the request: {envelope.detail:.300}"
        )


def _read(response: httpx2.Response, seconds: float) -> bytes:
    """The library's timeout is for each read, so an answer that drips would never end."""
    deadline, content = time.monotonic() + seconds, bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > MAX_ANSWER or time.monotonic() > deadline:
            raise httpx2.ReadError("The answer does not end.")
    return bytes(content)
