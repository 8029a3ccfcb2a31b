"""A fan-out: an execution that runs its job once for each item of a list.

The fan-out's own row passes approval and overlap for all of its items, and then waits for them as a
workflow waits for its steps. Each item is an ordinary execution, which is made when its turn comes.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import field

from oncegate.domain.values import Frozen, Hidden


class FanOut(Frozen, omit_defaults=True):
    """How a fan-out runs its items. This is fixed when it is accepted."""

    max_parallel: int
    fail_fast: bool
    item_params: Mapping[str, str] = field(default_factory=dict)
    """The parameters that differ between items, each with its path, such as `item.id`."""
    labels: tuple[str, ...] = ()
    """For `runs_on_each`: the items are the remote workers that have these labels."""
    is_secret: bool = False
    """Whether the list is a secret parameter, and so is erased when the fan-out ends."""


class Item(Frozen, array_like=True):
    """One entry of a fan-out's list."""

    value: Hidden[Any]
    shown: Any
    """The value with its secrets masked."""
