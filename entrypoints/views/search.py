"""The answer to a search of executions' output."""

from typing import Self

from oncegate.entrypoints.views.base import View
from oncegate.entrypoints.views.executions import ExecutionRecord
from oncegate.usecases import search


class Matches(View):
    records: list[ExecutionRecord]
    """Newest first."""
    next: str | None
    """Pass it as `after` to go on. None if every execution has been searched."""

    @classmethod
    def of(cls, found: search.Matches) -> Self:
        return cls(records=[ExecutionRecord.whole(each) for each in found.records], next=found.next)
