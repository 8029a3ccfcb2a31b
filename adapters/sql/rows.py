"""Converting between rows and values, by the types of a value's fields.

A field is stored in the column of the same name: a time as milliseconds, an enumeration as its
value, and a nested value, a mapping or a set as JSON.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from functools import lru_cache, partial
from operator import attrgetter, itemgetter
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from sqlalchemy import Select, Table

from oncegate.adapters.sql import codec
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.values import Frozen

V = TypeVar("V", bound=Frozen)
Convert = Callable[[Any], Any]


def reader(
    kind: type[V],
    source: Select[Any] | Table,
    load: Mapping[str, Convert] = {},
    **special: str | Callable[[dict[str, Any]], object],
) -> Callable[[Sequence[Any]], V]:
    """A function that makes a value from a row of *source*.

    *load* gives a field its own conversion, which also receives a null. *special* gives a field
    another column's name, or a function that computes it from the whole row.
    """
    columns = (source.c if isinstance(source, Table) else source.selected_columns).keys()
    computed = {name: how for name, how in special.items() if callable(how)}
    types = {name: hint for name, hint in get_type_hints(kind).items() if name not in computed}
    names = [name for name in kind.__struct_fields__ if name in types]
    pick = itemgetter(*(columns.index(str(special.get(name, name))) for name in names))
    by_type = (name for name in names if name not in load)
    loaders = [(name, found[0]) for name in by_type if (found := _conversion(types[name]))]

    def read(row: Sequence[Any]) -> V:
        fields = dict(zip(names, pick(row), strict=True))
        for name, convert in loaders:
            if (stored := fields[name]) is not None:
                fields[name] = convert(stored)
        for name, convert in load.items():
            fields[name] = convert(fields[name])
        if computed:
            named = dict(zip(columns, row, strict=True))
            for name, compute in computed.items():
                fields[name] = compute(named)
        return kind(**fields)

    return read


def writer(kind: type[V], table: Table, **renamed: str) -> Callable[[V], dict[str, Any]]:
    """A function that gives a value's columns. It leaves out the fields that *table* lacks."""
    types = get_type_hints(kind)
    stored = [
        (name, column, (_conversion(types[name]) or (None, None))[1])
        for name in kind.__struct_fields__
        if (column := renamed.get(name, name)) in table.c
    ]

    def write(value: V) -> dict[str, Any]:
        row = {}
        for name, column, dump in stored:
            field = getattr(value, name)
            row[column] = field if dump is None or field is None else dump(field)
        return row

    return write


def _conversion(hint: Any) -> tuple[Convert, Convert] | None:
    """How to load and to dump a field of this type, unless the driver takes it as it is."""
    if get_origin(hint) in (Union, UnionType):
        hint = next(each for each in get_args(hint) if each is not NoneType)
    kind = get_origin(hint) or hint
    if kind is datetime:
        return from_millis, to_millis
    if kind is bool:
        return bool, bool
    if kind is frozenset:
        return partial(codec.decode, hint), lambda items: codec.encode(sorted(items))
    if kind is Mapping:
        return partial(codec.decode, dict), codec.encode
    if isinstance(kind, type) and issubclass(kind, Enum):
        # Looking a member up is ten times as fast as calling the enumeration.
        return {each.value: each for each in kind}.__getitem__, attrgetter("value")
    if isinstance(kind, type) and issubclass(kind, Frozen):
        return lru_cache(1024)(partial(codec.decode, kind)), codec.encode
    return None
