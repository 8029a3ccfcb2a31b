"""What the parts of a `Gate` share."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeVar

from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.filters import Filter
from oncegate.domain.paging import Page, Paging
from oncegate.entrypoints.arguments import explains_bad_arguments
from oncegate.ports.transaction import Tx

if TYPE_CHECKING:
    from oncegate.entrypoints.runtime import Runtime

F = TypeVar("F", bound=Filter)
T = TypeVar("T")

Names = str | Iterable[str]


class Part:
    def __init__(self, runtime: Callable[[], "Runtime"]) -> None:
        self._runtime = runtime  # It is asked each time, because `Gate.testing` swaps it.

    def _filter(self, kind: type[F], arguments: Mapping[str, object]) -> F:
        """From those of a method's *arguments* that are named like the filter's fields."""
        return kind.read(arguments, self._runtime().now())

    def _pages(
        self, use_case: Callable[[Tx, LocalPrincipal, Paging, F], Page[T]], where: F
    ) -> Callable[[Paging], Page[T]]:
        runtime = self._runtime()
        return lambda paging: runtime.store.read(use_case, runtime.local_caller, paging, where)

    def __init_subclass__(cls) -> None:
        explains_bad_arguments(cls)


def names(given: Names) -> tuple[str, ...]:
    """A single name counts as a list of one name, not as a list of its letters."""
    return (given,) if isinstance(given, str) else tuple(given)
