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
    """The store found no room on the disk. A write that `uses_reserve` may still succeed."""


class Store(Protocol):
    """Runs bodies, which are functions of a `Tx`. Any failure of its own is `Unavailable`."""

    def read(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...

    def write(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Apply all of *body* or none of it, and return once that is on disk."""

    def read_async(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Tenants take turns, and one that has far too many reads waiting is `RateLimited`."""

    def write_async(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...

    def peek(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """`read_async` for a few lookups by key, which the store does together with others'.

        The body may run several times.
        """

    def write_later(
        self, body: Callable[Concatenate[Tx, P], object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """A write that no one waits for, and whose loss does no harm."""

    def subscribe(self, listener: Callable[[], None], /, *topics: str) -> Callable[[], None]:
        """Have *listener* called after a commit of any process announces one of these
        `ports.topics`, or anything at all if none is named. Returns the way to stop it.

        The listener runs on one of the store's threads, and must return at once. It is also called
        whenever news may have been missed. Only a process that dies between its commit and its
        announcement goes unheard, so a subscriber should still look now and then.
        """

    async def require_writable(self) -> None:
        """Raise `Unavailable`, with the cause, unless a write could be expected to land now."""

    def warnings(self) -> Sequence[str]:
        """What was found on opening that the operator should mend, though the store works."""

    def close(self) -> None: ...


def tenant_of(args: Sequence[object]) -> str | None:
    """For whom a body with these arguments runs. A use case takes its caller first."""
    return args[0].tenant if args and isinstance(args[0], Principal) else None


def urgent(body: F) -> F:
    """Mark a write that cannot wait, such as a heartbeat, so that it overtakes a backlog."""
    body.__dict__["urgent"] = True
    return body


def is_urgent(body: object) -> bool:
    return hasattr(body, "urgent")


def revocation(body: F) -> F:
    """Mark a write that ends access. It is urgent, and may use the disk space kept in reserve."""
    body.__dict__["revocation"] = True
    return urgent(uses_reserve(body))


def is_revocation(body: object) -> bool:
    return hasattr(body, "revocation")


def uses_reserve(body: F) -> F:
    """Mark a write that stops work. It may use the part of the reserve that revocations leave."""
    body.__dict__["uses_reserve"] = True
    return body


def may_use_reserve(body: object) -> bool:
    return hasattr(body, "uses_reserve")


def batchable(body: F) -> F:
    """Mark a frequent write that mostly looks a few rows up and inserts others, with no lock.

    It may then share statements or a savepoint with others of its kind, and run several times.
    """
    body.__dict__["batchable"] = True
    return body


def is_batchable(body: object) -> bool:
    return hasattr(body, "batchable")


def consistent(body: F) -> F:
    """Mark a read whose statements must all see the same moment, such as a size and its chunks."""
    body.__dict__["consistent"] = True
    return body


def is_consistent(body: object) -> bool:
    return hasattr(body, "consistent")
