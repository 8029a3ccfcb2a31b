"""The items of a fan-out."""

from datetime import datetime
from typing import Any, Self

from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.views.base import View
from oncegate.usecases.runs.item_pages import ListedItem


class ItemCounts(View):
    total: int
    not_started: int
    """Those that have no execution, because their turn has not come."""
    waiting: int
    running: int
    succeeded: int
    """Including those whose earlier success a resume has kept."""
    failed: int
    cancelled: int


class Item(View):
    index: int
    """Its place in the list, from 0."""
    value: Any
    """The entry of the list with its secrets masked, or a worker's name for `runs_on_each`."""
    id: str | None = None
    """The id of its execution. This and the fields that follow are empty until it has one."""
    status: Status | None = None
    """`SKIPPED` means that a resume has kept its earlier success."""
    waiting_for: str | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    reason: str | None = None

    @classmethod
    def of(cls, item: ListedItem) -> Self:
        if (run := item.execution) is None:
            return cls(index=item.index, value=item.value)
        return cls(
            index=item.index,
            value=item.value,
            id=run.id,
            status=run.status,
            waiting_for=run.shown_wait,
            start_time=run.started_at,
            end_time=run.ended_at,
            reason=run.reason,
        )
