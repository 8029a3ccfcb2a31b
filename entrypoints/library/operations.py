"""How an operation is declared: as a typed method of a `Part`, under one of four decorators.

The method is the library's. Its command (`cli/groups.py`), its route (`http/admin/operations.py`)
and its console button (`http/console/buttons.py`) are derived from the signature and the docstring.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from functools import cached_property, update_wrapper, wraps
from types import MethodType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
    overload,
)

from oncegate.domain.access.authorization import Action
from oncegate.domain.errors import Misconfigured, OncegateError
from oncegate.domain.filters import Filter
from oncegate.domain.paging import Page
from oncegate.domain.values import Frozen
from oncegate.entrypoints.arguments import explaining
from oncegate.entrypoints.library.transport import Transport, UseCase
from oncegate.entrypoints.views.base import Page as PageView
from oncegate.entrypoints.views.base import View

if TYPE_CHECKING:
    from oncegate.entrypoints.runtime import Runtime

P = ParamSpec("P")
T = TypeVar("T")


class OnlyOnTheGate(Misconfigured):
    detail = (
        "This command runs only on the gate's own machine, so it cannot be used with --url "
        "or ONCEGATE_URL."
    )


class Blocking:
    """The mode of `gate.tokens`: a call returns its result."""


class Awaiting:
    """The mode of `gate.aio.tokens`: a call runs on a thread, and is awaited."""


M = TypeVar("M", Blocking, Awaiting)


class Part(Generic[M]):
    """The operations on one noun, for the caller that the transport stands for."""

    def __init__(self, transport: Transport, mode: type[M]) -> None:
        self._transport = transport
        self._mode: type[M] = mode

    @property
    def _runtime(self) -> "Runtime":
        return self._transport.runtime

    def _read(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For `Local` operations, which may block. The others await their transport."""
        return self._runtime.store.read(use_case, self._transport.caller, *args, **kwargs)

    def _write(self, use_case: UseCase[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._runtime.store.write(use_case, self._transport.caller, *args, **kwargs)


class Input(Frozen):
    """Annotates a parameter that commands and routes offer. Only the library offers the others."""

    about: str
    metavar: str | None = None
    flag: str | None = None
    """By default, a positional parameter is an argument, and `dry_run` is `--dry-run`."""
    shown_default: str | None = None
    minimum: int | None = None


class Local(Frozen, kw_only=True):
    """Declares an operation that runs only on the gate's own machine, on a plain `def`."""

    command: bool = True
    """Whether it has a command of its own name."""
    says: str | None = None
    """The sentence that the command prints, with the fields of the result in braces."""
    adds: bool = False
    """Whether it adds to a tenant, so that the command warns if that tenant is new."""
    opens: bool = True
    """Whether it needs an up-to-date database, with the decorated jobs stored."""
    needs_home: bool = True
    """If not, it uses only the transport's `toolkit`, and its command ignores `--url`."""

    def __call__(self, body: Callable[Concatenate[Any, P], T]) -> "Operation[P, T]":
        return Operation(body, self)


class _Served(Local, kw_only=True):
    """The options of a `Route`, which are given by keyword."""

    body: str | None = None
    """OpenAPI's name for the JSON body. Without one, the inputs go in the query."""
    in_query: tuple[str, ...] = ()
    """The inputs that go in the query although there is a body."""
    status: int = 200
    """202 marks the start of an execution, whose `key` comes as `Idempotency-Key`."""
    answer: type[View] | None = None
    """The view that holds the result, if the result is not a view itself."""
    refuses: tuple[type[OncegateError], ...] = ()
    """The refusals to document, apart from those that follow from the path and the inputs."""


class Route(_Served):
    """Declares an operation that the admin API serves too, on an `async def`.

    The body must await nothing but its transport, and do no slow work of its own.
    """

    path: str
    """Below `/api/v1/admin`. Its placeholders fill the first parameters, in order."""
    action: Action
    """The door checks it before the request is read. The use case checks it again."""
    name: str
    """OpenAPI's operation id, in snake case."""

    def __call__(  # type: ignore[override]
        self, body: Callable[Concatenate[Any, P], Awaitable[T]]
    ) -> "Operation[P, T]":
        return Operation(body, self)


class Get(Route):
    """Declares a read."""


class Post(Route):
    """Declares a write."""


class Listing(Route):
    """Declares a list. The admin API answers with a page, and the library with the records."""

    filter: type[Filter] = Filter

    def __call__(  # type: ignore[override]
        self, body: Callable[Concatenate[Any, P], Awaitable[Page[T]]]
    ) -> "Operation[P, list[T]]":
        return Operation(body, self)


class Parameter(Frozen):
    name: str
    input: Input
    type: Any
    """As a command line or JSON carries it: `list[str]` for `Names`, `str` for a `Duration`."""
    default: Any
    positional: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty


class Operation(Generic[P, T]):
    """A declared method. It blocks or is awaited, by the mode of the part that it is read from."""

    def __init__(self, body: Callable[..., Any], declared: Local) -> None:
        self.body, self.declared, self.name = body, declared, body.__name__
        update_wrapper(self, body)

        @explaining
        @wraps(body)
        def blocking(part: Part[Any], /, *args: Any, **kwargs: Any) -> Any:
            return part._transport.run(self, part, *args, **kwargs)

        @wraps(body)
        async def awaiting(part: Part[Any], /, *args: Any, **kwargs: Any) -> Any:
            return await asyncio.to_thread(blocking, part, *args, **kwargs)

        self._methods: dict[type, Callable[..., Any]] = {Blocking: blocking, Awaiting: awaiting}

    def __set_name__(self, owner: type[Part[Any]], name: str) -> None:
        self.part = owner

    @overload
    def __get__(self, part: None, owner: type) -> Self: ...
    @overload
    def __get__(self, part: Part[Blocking], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, part: Part[Awaiting], owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, part: Any, owner: type) -> Any:
        return self if part is None else MethodType(self._methods[part._mode], part)

    def __call__(self, part: Part[Blocking], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.__get__(part, type(part))(*args, **kwargs)

    @property
    def route(self) -> Route:
        if not isinstance(self.declared, Route):
            raise TypeError(f"The operation {self.name} is local, and has no route.")
        return self.declared

    @property
    def returns(self) -> Any:
        return self.body.__annotations__["return"]

    @property
    def view(self) -> Any:
        """What its route answers with."""
        if isinstance(self.route, Listing) and not self.route.answer:
            return PageView.__class_getitem__(get_args(self.returns)[0])
        return self.route.answer or self.returns

    @property
    def in_body(self) -> list[Parameter]:
        route = self.route
        return [each for each in self._sent if route.body and each.name not in route.in_query]

    @property
    def in_query(self) -> list[Parameter]:
        return [each for each in self._sent if each not in self.in_body]

    @property
    def _sent(self) -> list[Parameter]:
        """The inputs that are neither in its route's path nor in a header."""
        rest = self.parameters[self.route.path.count("{") :]
        return [each for each in rest if each.name != "key"]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The parameters that are annotated with an `Input`."""
        found = []
        for each in inspect.signature(self.body).parameters.values():
            if get_origin(each.annotation) is Annotated:
                annotation, described = get_args(each.annotation)
                positional = each.kind is not each.KEYWORD_ONLY
                found.append(
                    Parameter(each.name, described, _carried(annotation), each.default, positional)
                )
        return found


def operations_of(part: type[Part[Any]]) -> list[Operation[..., Any]]:
    """In the order of their declaration."""
    members = (member for kind in reversed(part.__mro__) for member in vars(kind).values())
    return [each for each in members if isinstance(each, Operation) and each.name[0] != "_"]


def _carried(annotation: Any) -> Any:
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    kinds = {get_origin(option) or option: option for option in options}
    if Mapping in kinds:
        return dict[str, str] if kinds[Mapping] == Mapping[str, str] else dict[str, Any]
    # A path stays text, because `Path` would turn an empty one into the current folder.
    carried = {Iterable: list[str], str: str, bool: bool, int: int}
    return next(carried[kind] for kind in carried if kind in kinds)
