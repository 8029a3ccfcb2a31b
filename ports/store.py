"""The store: transactions over the repositories."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from oncegate.domain.access.principals import Principal
from oncegate.domain.errors import Unavailable
from oncegate.ports.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

Clock = Callable[[], datetime]


class DiskFull(Unavailable):
    """The disk is full. A write that is marked `uses_reserve` may still succeed."""


class Store(Protocol):
    """Runs a *body*, which is a function of a `Tx`, in a transaction.

    Any failure of the database itself raises `Unavailable`.
    """

    def read(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...

    def write(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run *body* atomically, and return once the commit is durable."""

    def read_async(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Queue a read, fairly between tenants.

        Raises `RateLimited` if the tenant has too many queued.
        """

    def write_async(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...

    def peek(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Like `read_async`, for a few lookups by key.

        The store may batch them with the lookups of other requests, and may run *body* several
        times.
        """

    def write_later(
        self, body: Callable[Concatenate[Tx, P], object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Queue a write and return at once. Use it only if losing the write does no harm."""

    def subscribe(self, listener: Callable[[], None], /, *topics: str) -> Callable[[], None]:
        """Call *listener* when a commit in any process announces one of *topics*, or any topic if
        none is given. Returns a function that unsubscribes.

        The listener runs on one of the store's threads, and must return at once. It is also called
        whenever notifications may have been missed. A notification is lost only if a process dies
        right after its commit, so a subscriber should still poll now and then.
        """

    async def require_writable(self) -> None:
        """Raise `Unavailable`, with the cause, if a write would probably fail now."""

    def warnings(self) -> Sequence[str]:
        """Return the non-fatal problems that were found when the store was opened."""

    def close(self) -> None: ...


def tenant_of(args: Sequence[object]) -> str | None:
    """Return the tenant of a use case's caller, who is always its first argument after `tx`."""
    return args[0].tenant if args and isinstance(args[0], Principal) else None


class Writer(Protocol):
    def write(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run *body* atomically."""


class Mark:
    """A decorator that tells the store how to treat a body."""

    def __init__(self, name: str, *implies: "Mark") -> None:
        self._name, self._implies = name, implies

    def __call__(self, body: F) -> F:
        for mark in self, *self._implies:
            body.__dict__[mark._name] = True
        return body

    def is_on(self, body: object) -> bool:
        return hasattr(body, self._name)


urgent = Mark("urgent")
"""A write, such as a heartbeat, that runs ahead of the ordinary writes that are queued."""
uses_reserve = Mark("uses_reserve")
"""A write that stops work. On a full disk it may use the reserve, except the revocations' part."""
revocation = Mark("revocation", urgent, uses_reserve)
"""A write that ends access. It may use all of the disk space that is kept in reserve."""
batchable = Mark("batchable")
"""A frequent write that takes no lock, and mostly looks up a few rows and inserts others.

The store may batch its statements with those of similar writes, and may run it several times.
"""
consistent = Mark("consistent")
"""A read that must see a single snapshot, such as of an output's size and chunks."""
