"""Pagination of long lists."""

import re
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

T = TypeVar("T", covariant=True)
U = TypeVar("U")

MOST = 2**31 - 1


class Paging(Frozen):
    number: int = 1
    size: int = MOST
    count_limit: int | None = None
    """Stop counting records at this number, because an exact total must scan the whole list."""
    after: int | None = None
    """Where to continue a search that stopped early: the `Page.next` that it returned."""

    def __post_init__(self) -> None:
        if not (1 <= self.number <= MOST and 1 <= self.size <= MOST):
            raise Invalid(
                message(
                    "page_out_of_range",
                    "A page number or size must be from 1 to %(most)s.",
                    most=MOST,
                )
            )

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


EVERYTHING = Paging()


class Page(Frozen, Generic[T]):
    records: Sequence[T]
    total: int
    paging: Paging
    next: int | None = None
    """Where to continue, if the search stopped early to limit its cost.

    `records` and `total` then cover only the part that was searched.
    """

    @classmethod
    def cut(cls, whole: Sequence[U], paging: Paging) -> "Page[U]":
        return Page(whole[paging.offset : paging.offset + paging.size], len(whole), paging)

    @property
    def pages(self) -> int:
        return -(-self.total // self.paging.size)

    def map(self, change: Callable[[T], U]) -> "Page[U]":
        return self.holding([change(record) for record in self.records])

    def holding(self, records: Sequence[U]) -> "Page[U]":
        return Page(records, self.total, self.paging, self.next)


def position(text: str | None) -> int | None:
    """Parse a `Page.next` that a client has sent back."""
    if text is not None and not re.fullmatch(r"[0-9]{1,18}", text):
        raise Invalid(
            message("search_position", "'after' must be a position returned by a search.")
        )
    return None if text is None else int(text)
