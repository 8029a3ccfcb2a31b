"""What the parts of a `Gate` share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from oncegate.entrypoints.arguments import explains_bad_arguments

if TYPE_CHECKING:
    from oncegate.entrypoints.runtime import Runtime

Names = str | Iterable[str]


class Part:
    def __init__(self, runtime: Callable[[], "Runtime"]) -> None:
        self._runtime = runtime  # It is asked each time, because `Gate.testing` swaps it.

    def __init_subclass__(cls) -> None:
        explains_bad_arguments(cls)


def names(given: Names) -> tuple[str, ...]:
    """A single name counts as a list of one name, not as a list of its letters."""
    return (given,) if isinstance(given, str) else tuple(given)
