"""Pools, which limit how many attempts of some jobs run at once, over all workers."""

import re

from oncegate.domain.errors import Invalid
from oncegate.domain.values import Frozen

MAX_SIZE = 10_000
MAX_IN_A_FILE = 100
_NAME = re.compile(r"\w[\w.:/-]{0,63}")


class UnknownPool(Invalid):
    """A job names a pool that no job file defines."""


class Pool(Frozen):
    tenant: str
    name: str
    source: str
    """The job file that defines the pool."""
    size: int


def name(text: str, what: str) -> str:
    """Validate the name of a pool or a worker's label."""
    if not _NAME.fullmatch(text):
        raise Invalid(f"{what} is up to 64 letters, digits and _ . : / -, with no space.")
    return text


def size(slots: int) -> int:
    if not 1 <= slots <= MAX_SIZE:
        raise Invalid(f"A pool's size must be from 1 to {MAX_SIZE:,}.")
    return slots
