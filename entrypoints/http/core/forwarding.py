"""Who is calling, and whether over TLS, when proxies may stand in between."""

from collections.abc import Sequence
from functools import lru_cache

from starlette.types import Scope

from oncegate.domain.access.grants import Network, address, within

_FOR, _PROTO = b"x-forwarded-for", b"x-forwarded-proto"


def locate(scope: Scope, proxies: Sequence[Network]) -> tuple[str | None, bool, bool]:
    """The caller's address if it is known, whether it used TLS, and whether it is remote."""
    peer: str | None = client[0] if (client := scope.get("client")) else None
    secure, (source, remote) = scope["scheme"] == "https", _read(peer)
    if source is None:
        # A peer on a Unix socket has no address and is local. But a host's server may have replaced
        # the peer with an X-Forwarded-For entry, and an unreadable entry counts as remote.
        source, remote = peer, peer in _hops(scope, _FOR)
    if not (proxies and within(source or "127.0.0.1", proxies)):
        return source, secure, remote
    far = remote
    if hops := _hops(scope, _FOR):
        # Each proxy appends the address that it saw, so the caller is the last untrusted entry.
        # The caller can forge every entry to the left of that.
        untrusted = (hop for hop in reversed(hops) if not within(_read(hop)[0], proxies))
        source, far = _read(next(untrusted, hops[0]))
        # A host's server may add the caller's trailers to the headers, after the proxy's.
        names = [name for name, _ in scope["headers"]]
        if b"transfer-encoding" in names and names.count(_FOR) > 1:
            source, far = None, True
    if schemes := _hops(scope, _PROTO):  # A proxy on loopback does not make its caller local.
        secure, remote = schemes[-1].lower() == "https", remote or far
    return source, secure, remote


def _hops(scope: Scope, header: bytes) -> list[str]:
    values = (value.decode("latin-1") for name, value in scope["headers"] if name == header)
    return [hop.strip() for value in values for hop in value.split(",")]


def _read(hop: str | None) -> tuple[str | None, bool]:
    """A hop's address, and whether it is remote. Some proxies add a port, as in `[::1]:50123`."""
    return _read_short(hop) if hop and len(hop) <= 100 else (None, True)


@lru_cache(1024)
def _read_short(hop: str) -> tuple[str | None, bool]:
    host, _, port = hop.rpartition(":")
    if not (port.isdecimal() and (host.endswith("]") or ":" not in host)):
        host = hop
    parsed = address(host[1:-1] if host.startswith("[") and host.endswith("]") else host)
    return (str(parsed), not parsed.is_loopback) if parsed else (None, True)
