"""Frozen values for the paths that every request or execution takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A dataclass that the type checker keeps from being changed.

    With `frozen=True` the interpreter would, but making one would take several times as long.
    """
    return dataclass(slots=True, unsafe_hash=True)(cls)


@cache
def _readers(cls: Any) -> tuple[list[str], Callable[[object], tuple[object, ...]]]:
    names = [each.name for each in fields(cls)]
    return names, attrgetter(*names)


def _replace(original: Any, /, **changes: object) -> Any:
    """`dataclasses.replace` for a class of many fields, without its loop over them."""
    cls = original.__class__
    names, read = _readers(cls)
    return cls(**dict(zip(names, read(original), strict=True), **changes))


if TYPE_CHECKING:  # It checks the arguments only of the original.
    from dataclasses import replace as replace
else:
    replace = _replace
