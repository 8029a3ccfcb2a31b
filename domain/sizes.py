"""Parsing and formatting sizes such as `512KiB`, `16MiB` and `1GB`."""

import re
from typing import NewType

from oncegate.domain.errors import Invalid

Size = NewType("Size", int)
"""A number of bytes."""

LARGEST = 2**50

_BINARY = {"TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10}
_DECIMAL = {"TB": 10**12, "GB": 10**9, "MB": 10**6, "kB": 10**3, "B": 1}
_BYTES = {unit.lower(): count for unit, count in (_BINARY | _DECIMAL).items()}
_SIZE = re.compile(f"([0-9]{{1,18}}) *({'|'.join(_BYTES)})?")


def size(value: object) -> Size:
    """Parse a size into a number of bytes. A number without a unit means bytes."""
    if not (found := _SIZE.fullmatch(str(value).strip().lower())):
        raise Invalid("A size is a whole number with a unit, like 512KiB, 16MiB or 1GB.")
    count = int(found[1]) * _BYTES[found[2] or "b"]
    if not 1 <= count <= LARGEST:
        raise Invalid(f"A size must be from 1B to {format_size(LARGEST)}.")
    return Size(count)


def format_size(count: int) -> str:
    """The shortest exact spelling of *count* bytes."""
    units = _BINARY | _DECIMAL
    exact = (f"{count // each}{unit}" for unit, each in units.items() if count % each == 0)
    return min(exact, key=len)
