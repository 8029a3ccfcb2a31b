"""Walking through a tenant's executions, to search their output."""

from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.paging import Page, Paging
from oncegate.domain.values import Frozen


class Entry(Frozen):
    position: int
    """Its place in the order of acceptance.

    A search can continue from it even after it is deleted.
    """
    execution_id: str
    output_size: int


class Search(Protocol):
    def entries(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging, /
    ) -> Page[Entry]:
        """List the same executions as `Executions.page`, without loading their rows."""
