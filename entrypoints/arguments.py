"""Clear errors for the arguments of the library and the client.

Arguments are compared with their annotations only after a call has failed. So a call that works
costs nothing more, and a failure that no argument explains is left as it is.
"""

import inspect
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import wraps
from typing import Any, Self, TypeVar, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from oncegate.domain.errors import Invalid, OncegateError, Unavailable

C = TypeVar("C", bound=type)

_SURROGATE = re.compile("[\ud800-\udfff]")


class WrongType(Invalid, TypeError, AttributeError):
    """Also a `TypeError` and an `AttributeError`, because callers may be catching those."""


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
            setattr(cls, name, classmethod(explaining(member.__func__)))
        elif inspect.isfunction(member):
            setattr(cls, name, explaining(member))
    return cls


def explaining(method: Callable[..., Any]) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with _explained(method, args, kwargs):
            return method(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with _explained(method, args, kwargs):
            yield from method(*args, **kwargs)

    return wraps(method)(generator if inspect.isgeneratorfunction(method) else plain)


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
    try:
        given = inspect.signature(method).bind(*args, **kwargs).arguments
    except TypeError:  # An argument is missing or unknown, and Python's own error names it.
        return None
    for name, value in given.items():
        if isinstance(error, UnicodeEncodeError):
            if _SURROGATE.search(
                json.dumps(value, ensure_ascii=False, skipkeys=True, default=_plain)
            ):
                return NotUnicode(
                    f"The argument {name!r} is not valid Unicode: it holds a lone surrogate."
                )
        elif expected := _unmet_type(method, name, value):
            return WrongType(
                f"The argument {name!r} must be {expected}, and this {type(value).__name__} is not."
            )
    return None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Set) else str(value)


def _unmet_type(method: Callable[..., Any], name: str, value: object) -> str | None:
    """The annotated type of the parameter, if *value* does not have it."""
    parameter = inspect.signature(method).parameters[name]
    if parameter.kind is parameter.VAR_KEYWORD or parameter.annotation is parameter.empty:
        return None
    wanted = get_type_hints(method)[name]
    config = ConfigDict(strict=True, arbitrary_types_allowed=True)
    try:
        checked = TypeAdapter(wanted, config=config).validate_python(value)
        if isinstance(checked, Iterator) and isinstance(value, Collection):
            list(checked)  # Pydantic checks the items of an `Iterable` only as they are taken.
    except ValidationError:
        return re.sub(r"\w+\.", "", inspect.formatannotation(wanted))
    return None
