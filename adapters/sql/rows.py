"""Reading the driver's tuples by column name."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Select, Table


def by_name(source: Select[Any] | Table) -> Callable[[Sequence[Any]], dict[str, Any]]:
    """A function that names the values of a row of *source*."""
    names = (source.c if isinstance(source, Table) else source.selected_columns).keys()
    return lambda row: dict(zip(names, row, strict=True))
