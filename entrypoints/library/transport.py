"""How an operation reaches the store, and for whom."""

from collections.abc import Callable, Mapping, Sequence
from inspect import iscoroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from oncegate.domain.access.principals import Staff
from oncegate.domain.filters import Filter
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import search

if TYPE_CHECKING:
    from oncegate.entrypoints.runtime import Runtime
    from oncegate.entrypoints.toolkit import Toolkit

P = ParamSpec("P")
T = TypeVar("T")
UseCase = Callable[Concatenate[Tx, Any, P], T]


class Transport:
    """Runs use cases for the local caller, on the calling thread.

    Its coroutines never suspend, so `run` needs no event loop. The admin door's subclass
    suspends instead of blocking, which lets one body serve both.
    """

    form_key: bytes | None = None
    """The digest of a console form's key, with which a form that is sent twice acts once."""

    def __init__(self, runtime: "Runtime") -> None:
        self.runtime = runtime

    @property
    def toolkit(self) -> "Toolkit":
        return self.runtime

    @property
    def caller(self) -> Staff:
        return self.runtime.local_caller

    def require(self, operation: Any) -> None:
        """Refuse an operation that this transport cannot run. This one runs them all."""

    def run(self, operation: Any, part: object, /, *args: object, **kwargs: object) -> Any:
        """Every call of the library and of a command comes through here."""
        if operation.declared.opens:
            self.runtime.ready()
        result = operation.body(part, *args, **kwargs)
        if iscoroutine(result):
            try:
                result.send(None)
                raise RuntimeError(f"The operation {operation.name} awaited an event loop.")
            except StopIteration as returned:
                result = returned.value
        return list(result.records) if isinstance(result, Page) else result

    async def read(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.runtime.store.read(use_case, self.caller, *args, **kwargs)

    async def write(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.runtime.store.write(use_case, self.caller, *args, **kwargs)

    async def start(self, use_case: Callable[..., T], /, *args: object) -> T:
        """Run a use case that starts an execution."""
        return self.runtime.start(use_case, *args)

    async def in_batches(
        self,
        use_case: Callable[Concatenate[Store, Any, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run a use case that blocks while it makes several commits."""
        return use_case(self.runtime.store, self.caller, *args, **kwargs)

    async def page(
        self,
        use_case: Callable[..., Page[T]],
        kind: type[Filter],
        arguments: Mapping[str, Any],
        *subject: object,
    ) -> Page[T]:
        """Read a list, with the filter and the `limit` that are among a method's *arguments*."""
        store, where = self.runtime.store, kind.read(arguments, self.runtime.now())

        def stage(paging: Paging) -> Page[T]:
            return store.read(use_case, self.caller, *subject, paging, where)

        limit = arguments.get("limit")
        return stage(EVERYTHING) if limit is None else search.gather(stage, limit)

    def paging(self, limit: int | None = None) -> Paging:
        """The part that is wanted of a list that has no filter."""
        return EVERYTHING if limit is None else Paging(size=limit)

    def cut(self, whole: Sequence[T]) -> Page[T]:
        return Page.cut(whole, self.paging())


class HomelessTransport(Transport):
    """It has no runtime, so it runs only the operations that need no home."""

    def __init__(self, toolkit: "Toolkit") -> None:
        self._toolkit = toolkit

    @property
    def toolkit(self) -> "Toolkit":
        return self._toolkit
