"""Walking through a tenant's executions, to search their output."""

from dataclasses import dataclass
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.paging import Page, Paging


@dataclass(frozen=True, slots=True)
class Entry:
    position: int
    """Its place in the order of acceptance. A walk can go on from it even once it is deleted."""
    execution_id: str
    output_size: int


class Search(Protocol):
    def entries(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging, /
    ) -> Page[Entry]:
        """As `Executions.page`."""
