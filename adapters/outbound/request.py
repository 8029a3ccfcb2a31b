"""One HTTP request that can be cancelled at any point, and that gives away no secret.

Import this only where it is needed: httpx2 is slow to load.
"""

import asyncio
import functools
import ipaddress
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from urllib.request import getproxies_environment

import httpx2

from oncegate.adapters.outbound.outcomes import Failure, Shortage
from oncegate.adapters.outbound.shortage import is_shortage, require_descriptors
from oncegate.domain.jobs.targets import origin
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

# The libraries log URLs and headers. A host application's own requests are logged as before.
_private = ContextVar("private", default=False)
for _name in ("httpx2", *(f"httpcore2.{x}" for x in ("connection", "http11", "proxy", "socks"))):
    logging.getLogger(_name).addFilter(lambda _: not _private.get())

_tls = functools.cache(httpx2.create_ssl_context)


def may_use_proxy(host: str) -> bool:
    """Whether the HTTP library should apply the environment's proxy variables to *host*.

    With no such variable the library would ask macOS for the system's proxies, which can crash a
    process that was forked.
    """
    return bool(getproxies_environment()) and not is_loopback(host)


def is_loopback(host: str) -> bool:
    """Whether *host* is this machine. Through a proxy, the request would go to the proxy's own."""
    host = host.lower().removesuffix(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # short forms, such as 127.1
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified


class _Lookups(ThreadPoolExecutor):
    """A name lookup cannot be interrupted, so a cancelled request leaves it behind."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)


@asynccontextmanager
async def request(
    method: str, url: Secret, headers: Mapping[str, str], *, query: str = "", body: str = ""
) -> AsyncIterator[httpx2.Response]:
    """The answer, with its body unread. Takes over the running loop, and sets no time limit.

    Raises `Shortage` only if nothing was sent, so it is then safe to try again.
    """
    _private.set(True)
    asyncio.get_running_loop().set_default_executor(_Lookups())
    sending = False

    async def trace(event: str, _: object) -> None:
        nonlocal sending
        sending = sending or event.endswith(".send_request_headers.started")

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
        content = body.encode(errors="surrogateescape")
        async with (
            _client(address.host) as client,
            client.stream(
                method, address, headers=fields, content=content, extensions={"trace": trace}
            ) as answer,
        ):
            yield answer
    except Exception as error:
        if not sending:
            if any(map(is_shortage, _chain(error))):
                raise Shortage from None
            require_descriptors()
        reason = message(
            "http_failed",
            "The request to %(origin)s failed: %(cause)s.",
            origin=origin(url),
            cause=_cause(error),
        )
        raise Failure(reason) from None


def require_success(url: Secret, answer: httpx2.Response) -> None:
    if answer.has_redirect_location:
        raise Failure(
            message(
                "http_redirected",
                "%(origin)s answered %(status)s; redirects are not followed.",
                origin=origin(url),
                status=answer.status_code,
            )
        )
    if not answer.is_success:
        raise Failure(
            message(
                "http_refused",
                "%(origin)s answered %(status)s.",
                origin=origin(url),
                status=answer.status_code,
            )
        )


def _client(host: str) -> httpx2.AsyncClient:
    tls = _tls()
    try:
        return httpx2.AsyncClient(verify=tls, timeout=None, trust_env=may_use_proxy(host))
    except ImportError:
        raise Failure(
            "the environment names a SOCKS proxy, which needs socksio installed"
        ) from None
    except (ValueError, httpx2.InvalidURL):
        raise Failure(
            "a proxy in the environment is not an http://, https:// or socks5:// URL"
        ) from None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and then those that led to it."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__


def _cause(error: BaseException) -> str:
    """Describe the error in fixed words, because a library's text can quote the URL or a header."""
    for link in _chain(error):
        match link:
            case Failure():
                return link.reason
            case httpx2.ProxyError():
                return "the proxy refused it"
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
    return type(error).__name__
