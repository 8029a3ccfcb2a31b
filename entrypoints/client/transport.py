"""The connection to a gate: where a token may go, when to retry, and how answers are read."""

import json
import logging
import os
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from oncegate.domain import errors
from oncegate.domain.access.tokens import key_id_of
from oncegate.domain.runs.output import HIGHEST_LIMIT
from oncegate.domain.secret import Secret
from oncegate.entrypoints import connecting
from oncegate.entrypoints.client.identity import Identity
from oncegate.entrypoints.views import View
from oncegate.entrypoints.views.access import ExchangedToken

V = TypeVar("V", bound=View)

ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.OncegateError) and "code" in vars(kind)
}

# JSON may write one byte of output as six. The seventh share is room for the rest of an execution.
MAX_ANSWER = 7 * HIGHEST_LIMIT
SLOWEST_DOWNLOAD = 32 * 1024  # Bytes a second.
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
SHORTEST_TRY = 1.0  # Seconds. A shorter try could start the job and miss the answer.

log = logging.getLogger("oncegate.client")


class Envelope(BaseModel):
    code: int
    message: str
    data: Any
    detail: str | None = None


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_transient(self) -> bool:
        """Whether the same request may fare better later."""
        return self.status in (408, 429, 502, 503, 504)

    @property
    def retry_after(self) -> int:
        seconds = self.headers.get("retry-after", "")
        return int(seconds[:9]) if seconds.isdecimal() else 0

    def data(self, view: type[V]) -> V:
        try:
            return view.model_validate(Envelope.model_validate_json(self.body).data)
        except ValidationError:
            raise self._foreign() from None

    def error(self) -> errors.OncegateError:
        if self.status == 429:
            return errors.RateLimited(self.retry_after)
        try:
            envelope = Envelope.model_validate_json(self.body)
        except ValidationError:
            return self._foreign()
        error = ERRORS.get(envelope.message, errors.OncegateError)(envelope.detail)
        error.code = envelope.message  # a newer gate may have one that has no class here
        return error

    def _foreign(self) -> errors.OncegateError:
        """The body is not repeated: a proxy's error page may quote the request's headers."""
        if self.is_transient:
            return errors.Unavailable(f"The server answered {self.status}.")
        if 300 <= self.status < 400:
            return errors.Misconfigured("The server answered with a redirect; none is followed.")
        return errors.Misconfigured(f"The server answered {self.status}, but not as a gate does.")


@dataclass
class Request:
    method: str
    path: str
    query: Mapping[str, str | int] = field(default_factory=dict)
    key: str | None = None
    body: object = field(default=None, repr=False)
    hold: float = 0
    """Seconds for which the gate may hold the answer."""
    patience: float = 0
    """Seconds by which the gate's work on it may outlast the timeout."""
    file_size: int | None = None
    """For a download, the most bytes that it may have."""
    copy: BinaryIO | None = None
    """For a download, the file that takes its bytes in place of the answer's body."""
    in_doubt: bool = False
    """Set once a try may have reached the gate without being refused."""


class Connection:
    """It sends no credential. A subclass adds one in `_send_as_caller`."""

    def __init__(self, url: str, ca_file: str | os.PathLike[str] | None, timeout: float) -> None:
        base = connecting.checked_url(url)
        self.url, self._timeout = str(base), timeout
        self._http = connecting.http_client(base, ca_file)

    def ask(self, request: Request, view: type[V], retry_for: float) -> V:
        return self.fetch(request, retry_for).data(view)

    def fetch(self, request: Request, retry_for: float) -> Response:
        """Send with retries. The first try gets the full timeout; later ones end by *retry_for*."""
        deadline, pause = time.monotonic() + retry_for, FIRST_PAUSE
        seconds = request.hold + request.patience + self._timeout
        while True:
            least = 0
            try:
                answer = self._send_as_caller(request, seconds)
            except errors.Unavailable as error:
                failure: errors.OncegateError = error
            else:
                request.in_doubt |= not 300 <= answer.status < 500
                if answer.status < 300:
                    return answer
                failure, least = answer.error(), answer.retry_after
                if not answer.is_transient:
                    raise failure
            # Add jitter, so that callers that failed together do not retry together.
            delay = least + random.uniform(pause / 2, pause)  # noqa: S311
            left = deadline - time.monotonic() - delay
            if left <= 0:
                raise failure
            log.info("%s Trying again in %.1f s.", failure.detail, delay)
            time.sleep(delay)
            pause = min(2 * pause, LONGEST_PAUSE)
            seconds = request.hold + min(self._timeout, max(left, SHORTEST_TRY))

    def close(self) -> None:
        self._http.close()

    def _send_as_caller(self, request: Request, seconds: float) -> Response:
        return self._send(request, seconds, {})

    def _send(self, request: Request, seconds: float, credential: Mapping[str, str]) -> Response:
        deadline, body = time.monotonic() + seconds, bytearray()
        query = {**request.query, **({"wait": f"{request.hold:.3f}"} if request.hold else {})}
        headers = {"Idempotency-Key": request.key} if request.key else {}
        headers |= credential
        try:
            with self._http.stream(
                request.method,
                request.path,
                params=query,
                headers=headers | {"Content-Type": "application/json"},
                content=None if request.body is None else json.dumps(request.body),
                timeout=httpx2.Timeout(seconds, connect=min(seconds, self._timeout)),
            ) as answer:
                most, write = _destination(request, answer, body)
                # The library's timeout is for each read, so an answer that drips would never end.
                for chunk in answer.iter_bytes():
                    write(chunk)
                    most -= len(chunk)
                    if request.file_size:
                        deadline += len(chunk) / SLOWEST_DOWNLOAD
                    if most < 0 or time.monotonic() > deadline:
                        raise httpx2.ReadError("The answer does not end.")
                return Response(answer.status_code, answer.headers, bytes(body))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise connecting.unreached(self.url, error) from None
        except httpx2.RequestError as error:
            request.in_doubt = True
            raise connecting.unanswered(self.url, error) from None


class Transport(Connection):
    """The connection of the holder of a service token, or of a pipeline's ID token."""

    def __init__(
        self,
        url: str,
        token: Secret | Identity,
        ca_file: str | os.PathLike[str] | None,
        timeout: float,
    ) -> None:
        super().__init__(url, ca_file, timeout)
        self._token = token if isinstance(token, Secret) else None
        self._identity = token if isinstance(token, Identity) else None
        if self._token is not None and key_id_of(self._token) is None:
            raise errors.InvalidToken

    @property
    def _bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token.value}"} if self._token else {}

    def _send_as_caller(self, request: Request, seconds: float) -> Response:
        """Send the request. With a trust, exchange the ID token first, and again after a 401."""
        if self._identity is None:
            return self._send(request, seconds, self._bearer)
        if self._token and (answer := self._send(request, seconds, self._bearer)).status != 401:
            return answer
        body = self._identity.exchange_body(self.url.rstrip("/"), self._timeout)
        answer = self._send(Request("POST", "api/v1/auth/exchange", body=body), self._timeout, {})
        if answer.status == 401:
            raise errors.InvalidToken("The gate refused the ID token; the gate's log says why.")
        if answer.status >= 500:  # Raise, or `fetch` would mark the unsent *request* as in doubt.
            raise answer.error()
        if answer.status >= 300:
            return answer
        self._token = Secret(answer.data(ExchangedToken).token)
        return self._send(request, seconds, self._bearer)


def _destination(
    request: Request, answer: httpx2.Response, body: bytearray
) -> tuple[int, Callable[[bytes], object]]:
    """The most bytes that *answer* may have, and where they go."""
    if request.file_size is None or answer.status_code != 200:
        return MAX_ANSWER, body.extend
    if request.copy is not None:
        request.copy.seek(0)  # An earlier try may have written some.
        return request.file_size, request.copy.write
    if int(answer.headers.get("content-length", 0)) > request.file_size:
        raise errors.TooLarge("The file is too large to hold in memory; use download_files.")
    return request.file_size, body.extend
