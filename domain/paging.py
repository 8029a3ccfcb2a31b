"""A part of a long list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from oncegate.domain.errors import Invalid

T = TypeVar("T", covariant=True)
U = TypeVar("U")

MOST = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Paging:
    number: int = 1
    size: int = MOST
    count_limit: int | None = None
    """Stop counting here: an exact total costs time in proportion to the whole list."""

    def __post_init__(self) -> None:
        if not (1 <= self.number <= MOST and 1 <= self.size <= MOST):
            raise Invalid(f"A page number or size must be from 1 to {MOST}.")

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


EVERYTHING = Paging()


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    records: Sequence[T]
    total: int
    paging: Paging

    @classmethod
    def cut(cls, whole: Sequence[U], paging: Paging) -> "Page[U]":
        return Page(whole[paging.offset : paging.offset + paging.size], len(whole), paging)

    @property
    def pages(self) -> int:
        return -(-self.total // self.paging.size)

    def map(self, change: Callable[[T], U]) -> "Page[U]":
        return Page([change(record) for record in self.records], self.total, self.paging)
