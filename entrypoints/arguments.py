"""Clear errors for the arguments of the library and the client.

Arguments are compared with their annotations only after a call has failed. So a call that works
costs nothing more, and a failure that no argument explains is left as it is.
"""

import inspect
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import aclosing, contextmanager
from functools import wraps
from types import UnionType
from typing import Any, Self, TypeVar, Union, get_args, get_origin

from oncegate.domain.errors import Invalid, OncegateError, Unavailable

C = TypeVar("C", bound=type)

_SURROGATE = re.compile("[\ud800-\udfff]")


class WrongType(Invalid, TypeError, AttributeError):
    """It is also the errors that Python raises for a wrong type, which callers may be catching."""


class NotUnicode(Invalid, UnicodeEncodeError):
    """Unlike Python's own error, it does not keep the text, which may be a secret."""

    def __init__(self, detail: str) -> None:
        UnicodeEncodeError.__init__(self, "utf-8", "\ud800", 0, 1, "surrogates not allowed")
        self.detail, self.args = detail, (detail,)

    def __str__(self) -> str:
        return self.detail

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.detail,)


def explains_bad_arguments(cls: C) -> C:
    """Make the constructor and the public methods of a class raise `Invalid` for a bad argument."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, classmethod):
            setattr(cls, name, classmethod(_explaining(member.__func__)))
        elif inspect.isfunction(member):
            setattr(cls, name, _explaining(member))
    return cls


def _explaining(method: Callable[..., Any]) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with _explained(method, args, kwargs):
            return method(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with _explained(method, args, kwargs):
            yield from method(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with _explained(method, args, kwargs):
            return await method(*args, **kwargs)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with _explained(method, args, kwargs):
            async with aclosing(method(*args, **kwargs)) as items:
                async for item in items:
                    yield item

    if inspect.isgeneratorfunction(method):
        return wraps(method)(generator)
    if inspect.iscoroutinefunction(method):
        return wraps(method)(coroutine)
    if inspect.isasyncgenfunction(method):
        return wraps(method)(async_generator)
    return wraps(method)(plain)


@contextmanager
def _explained(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Iterator[None]:
    try:
        yield
    except (TypeError, AttributeError, ValueError, Unavailable) as error:
        # A value that the database's driver cannot take looks like a failure of the database.
        unexplained = type(error) is Unavailable or not isinstance(error, OncegateError)
        if unexplained and (cause := _cause(error, method, args, kwargs)):
            raise cause from None
        raise


def _cause(
    error: Exception, method: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Invalid | None:
    signature = inspect.signature(method)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # An argument is missing or unknown, and Python's own error names it.
        return None
    for name, value in given.items():
        parameter = signature.parameters[name]
        if isinstance(error, UnicodeEncodeError):
            if any(_SURROGATE.search(text) for text in _texts(value)):
                return NotUnicode(
                    f"The argument {name!r} is not valid Unicode: it holds a lone surrogate."
                )
        elif parameter.kind is not parameter.VAR_KEYWORD and not _fits(value, parameter.annotation):
            expected = re.sub(r"\w+\.", "", inspect.formatannotation(parameter.annotation))
            return WrongType(
                f"The argument {name!r} must be {expected}, and this {type(value).__name__} is not."
            )
    return None


def _texts(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [str(part) for item in value.items() for part in item]
    if isinstance(value, Collection) and not isinstance(value, str):
        return [str(item) for item in value]
    return [str(value)]


def _fits(value: object, annotation: Any) -> bool:
    """Whether the value has the annotated type. An annotation that is not understood fits."""
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_fits(value, option) for option in inner)
    if kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type):
        return True
    if not isinstance(value, (int, float) if kind is float else kind):
        return False
    # This covers the items of a list and the keys of a mapping. An iterator is not used up.
    return not (inner and isinstance(value, Collection)) or all(
        _fits(item, inner[0]) for item in value
    )
