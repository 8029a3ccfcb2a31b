"""Whether a request may go through a proxy."""

import ipaddress
import socket
from contextlib import suppress
from urllib.request import getproxies_environment


def may_use_proxy(host: str) -> bool:
    """Whether the HTTP library should apply the environment's proxy variables to *host*.

    With no such variable the library would ask macOS for the system's proxies, which can crash a
    process that was forked.
    """
    return bool(getproxies_environment()) and not is_loopback(host)


def is_loopback(host: str) -> bool:
    """A proxy would take such a host for itself, and be sent credentials that are not for it."""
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
