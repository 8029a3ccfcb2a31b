"""One HTTP request that can be cancelled at any point, and that gives away no secret.

Import this only where it is needed: httpx2 is slow to load.
"""

import asyncio
import functools
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar

import httpx2

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.secret import Secret
from oncegate.domain.targets import origin

# The libraries log URLs and headers. A host application's own requests are logged as before.
_private = ContextVar("private", default=False)
for _name in ("httpx2", *(f"httpcore2.{x}" for x in ("connection", "http11", "proxy", "socks"))):
    logging.getLogger(_name).addFilter(lambda _: not _private.get())

_tls = functools.cache(httpx2.create_ssl_context)


class _Lookups(ThreadPoolExecutor):
    """A name lookup cannot be interrupted, so a cancelled request leaves it behind."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)


@asynccontextmanager
async def request(
    method: str, url: Secret, headers: Mapping[str, str], *, query: str = "", body: str = ""
) -> AsyncIterator[httpx2.Response]:
    """The answer, with its body unread. Takes over the running loop, and sets no time limit."""
    _private.set(True)
    asyncio.get_running_loop().set_default_executor(_Lookups())
    try:
        address = httpx2.URL(url.value)
        if query:  # appended, as encoding the URL's own query anew could break a signature in it
            address = address.copy_with(
                query=b"&".join(filter(None, [address.query, query.encode()]))
            )
        fields = httpx2.Headers({"User-Agent": "oncegate"})
        if body:
            fields["Content-Type"] = "application/json"
        for name, value in headers.items():
            fields.update({name.encode(): os.fsencode(value.strip())})
        async with (
            httpx2.AsyncClient(verify=_tls(), timeout=None) as client,
            client.stream(method, address, headers=fields, content=body.encode()) as answer,
        ):
            yield answer
    except Exception as error:
        raise Failure(f"The request to {origin(url)} failed: {_cause(error)}.") from None


def require_success(url: Secret, answer: httpx2.Response) -> None:
    if not answer.is_success:
        hint = "; redirects are not followed" if answer.has_redirect_location else ""
        raise Failure(f"{origin(url)} answered {answer.status_code}{hint}.")


def _cause(error: BaseException) -> str:
    """Never the error's own text, which can quote the URL or a header."""
    link: BaseException | None = error
    while link:
        match link:
            case httpx2.LocalProtocolError():
                return "its method or one of its headers is not valid"
            case httpx2.RemoteProtocolError():
                return "the answer was cut short or was not HTTP"
            case httpx2.DecodingError():
                return "the answer could not be decompressed"
            case ssl.SSLCertVerificationError():
                return f"its certificate was refused ({link.verify_message})"
            case ssl.SSLError():
                return "TLS failed"
            case socket.gaierror():
                return "the host was not found"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
            case BaseExceptionGroup():
                link = link.exceptions[0]
            case _:
                link = link.__cause__ or link.__context__
    return type(error).__name__
