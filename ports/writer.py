"""Whatever can run a write: the store, or a transaction of the host application."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from oncegate.ports.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")


class Writer(Protocol):
    def write(
        self, body: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run *body* atomically."""
