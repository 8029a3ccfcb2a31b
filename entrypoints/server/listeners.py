"""The server's listening sockets. Plain HTTP is allowed only on loopback and Unix sockets."""

import errno
import ipaddress
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from oncegate.domain.errors import Misconfigured

BACKLOG = 2048

_NOT_ON_THIS_MACHINE = errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT


@dataclass(frozen=True)
class Listener:
    sockets: Sequence[socket.socket]
    tls: ssl.SSLContext | None
    url: str


def tls_context(cert: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise Misconfigured("TLS needs both --tls-cert and --tls-key.")
    for path in cert, key:  # OpenSSL would not say which of the two it cannot read.
        try:
            path.open("rb").close()
        except OSError as error:
            raise Misconfigured(f"Cannot read {path}: {error.strerror}.") from None

    def no_passphrase() -> NoReturn:  # OpenSSL would wait for one at the terminal
        raise Misconfigured(f"The key {key} is encrypted; give one without a passphrase.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, no_passphrase)
    except ssl.SSLError as error:
        cause = error.reason.replace("_", " ").lower() if error.reason else "not in PEM form"
        raise Misconfigured(
            f"Cannot use the certificate {cert} with the key {key}: {cause}."
        ) from None
    return context


@contextmanager
def on_port(host: str, port: int, tls: ssl.SSLContext | None) -> Iterator[Listener]:
    host = host.strip().removeprefix("[").removesuffix("]")
    # The name is resolved once, so the addresses that are checked are the ones that are bound.
    addresses = _resolve(host)
    if tls is None and not all(ipaddress.ip_address(each).is_loopback for each in addresses):
        raise Misconfigured(
            f"{host} is not a loopback address, so serving on it needs --tls-cert and --tls-key."
        )
    shown = f"[{host}]" if ":" in host else host
    with ExitStack() as stack:
        sockets = []
        for address in addresses:
            try:
                sockets.append(stack.enter_context(_listen(address, port)))
                port = sockets[0].getsockname()[1]
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    raise Misconfigured(
                        f"Port {port} of {shown} is in use; choose another with --port."
                    ) from None
                # "localhost" names ::1 even where IPv6 is off.
                if error.errno not in _NOT_ON_THIS_MACHINE:
                    raise _cannot_listen(f"{shown}:{port}", error) from None
        if not sockets:
            raise Misconfigured(f"{host} is not an address of this machine.")
        yield Listener(sockets, tls, f"{'https' if tls else 'http'}://{shown}:{port}")


@contextmanager
def on_path(path: Path, tls: ssl.SSLContext | None) -> Iterator[Listener]:
    """Listen on a Unix socket. Anyone who can reach its folder may connect."""
    with socket.socket(socket.AF_UNIX) as listening:
        try:
            if path.is_socket() and _is_abandoned(path):
                path.unlink()
            listening.bind(str(path))
            path.chmod(0o666)
            listening.listen(BACKLOG)
        except OSError as error:
            raise _cannot_listen(str(path), error) from None
        # The socket file is not removed on exit, because a new server may have replaced it.
        yield Listener([listening], tls, f"unix:{path}")


def _resolve(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Misconfigured(f"The host {host!r} is neither an address nor a known name.") from None
    return sorted({str(each[4][0]) for each in found})


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, backlog=BACKLOG)


def _is_abandoned(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(str(path)) == errno.ECONNREFUSED


def _cannot_listen(place: str, error: OSError) -> Misconfigured:
    cause = str(error.strerror or error).partition(" (")[0]
    return Misconfigured(f"Cannot listen on {place}: {cause}.")
