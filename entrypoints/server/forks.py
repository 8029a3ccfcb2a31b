"""Keeps the server's signal handlers and sockets out of a child that a job forks.

A child that kept the handlers would ignore the SIGTERM with which `multiprocessing.Pool` ends it,
and the job would hang. One that kept the sockets would hold the port after the server has gone.
"""

import os
import signal
import socket
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STOP_SIGNALS = signal.SIGTERM, signal.SIGINT

Address = tuple[str, int] | str
"""An IP address and a port, or the path of a Unix socket."""

_shields: list[set[Address]] = []
_forking = threading.local()


@contextmanager
def shielded(listeners: Iterable[socket.socket] = ()) -> Iterator[None]:
    """Children that are forked inside this block start with Python's default signal handlers,
    and without *listeners* or any connection that they have accepted.
    """
    addresses = {_address(each) for each in listeners}
    _shields.append(addresses)
    try:
        yield
    finally:
        with suppress(ValueError):  # In a forked child the list is empty.
            _shields.remove(addresses)


def _block_signals() -> None:
    """Hold stop signals during a fork, until the child has reset its handlers."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS) if _shields else None


def _unblock_signals() -> None:
    if _forking.mask is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _clean_child() -> None:
    try:
        if _shields:
            signal.set_wakeup_fd(-1)  # Or the child's signals would reach the parent's event loop.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if addresses := set().union(*_shields):
                _release_sockets(addresses)
            _shields.clear()  # If the child forks in turn, leave its handlers alone.
    finally:
        _unblock_signals()


def _release_sockets(addresses: set[Address]) -> None:
    """Point the server's sockets at /dev/null.

    Closing them is unsafe: a socket object might later close the same, reused descriptor.
    """
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(None)  # With a timeout, wrapping a socket makes it non-blocking.
    with Path(os.devnull).open("rb") as nothing:
        for descriptor in [int(each.name) for each in Path("/dev/fd").iterdir()]:
            with suppress(OSError):  # The descriptor of the listing itself is closed by now.
                if _is_bound_to(descriptor, addresses):
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)
    socket.setdefaulttimeout(timeout)


def _is_bound_to(descriptor: int, addresses: set[Address]) -> bool:
    if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
        return False
    found = socket.socket(fileno=descriptor)
    try:
        address = _address(found)
    finally:
        found.detach()
    if isinstance(address, str):
        return address in addresses
    # A listener on every interface gives each connection the address that was dialled.
    return any((host, address[1]) in addresses for host in (address[0], "0.0.0.0", "::"))  # noqa: S104


def _address(of: socket.socket) -> Address:
    name = of.getsockname()
    return (name[0], name[1]) if isinstance(name, tuple) else str(name)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_block_signals, after_in_parent=_unblock_signals, after_in_child=_clean_child
    )
