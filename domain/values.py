"""The base of every immutable value, and `replace`, which makes a changed copy of one."""

from functools import cache
from inspect import get_annotations
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, dataclass_transform

from msgspec import Struct, field

if TYPE_CHECKING:  # mypy checks the names and types of the changes only for this function.
    from dataclasses import replace as replace  # noqa: TID251
else:
    from msgspec.structs import replace as replace

T = TypeVar("T")

_HIDDEN = "hidden"
Hidden = Annotated[T, _HIDDEN]
"""Marks a field that may hold a secret. A value's `repr` leaves the field out."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen(Struct, frozen=True):
    """An immutable value. Its `__post_init__` also runs when it is replaced or decoded."""

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"{type(self).__qualname__}({shown})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        """The fields that may be shown. Rich calls this in place of `repr`."""
        hidden = _hidden_fields(type(self))
        return [(key, getattr(self, key)) for key in self.__struct_fields__ if key not in hidden]


class Variant(Frozen, tag_field="kind", tag=str.lower):
    """A member of a union of values. Its JSON names its class under the key `kind`."""


@cache
def _hidden_fields(cls: type) -> frozenset[str]:
    return frozenset(
        name
        for base in cls.__mro__
        for name, annotation in get_annotations(base).items()
        if _HIDDEN in getattr(annotation, "__metadata__", ())
    )
