"""What the parts of a `Gate` share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncegate.entrypoints.runtime import Runtime

Names = str | Iterable[str]


class Part:
    def __init__(self, runtime: Callable[[], "Runtime"]) -> None:
        self._runtime = runtime  # asked each time, because `Gate.testing` swaps it


def names(given: Names) -> tuple[str, ...]:
    """One name is a list of one, not of its letters."""
    return (given,) if isinstance(given, str) else tuple(given)
