"""The answers to searches among executions."""

from typing import Self

from pydantic import Field

from oncegate.domain import paging
from oncegate.domain.runs.executions import Execution
from oncegate.entrypoints.views.base import Page, View
from oncegate.entrypoints.views.executions import ExecutionRecord


class Matches(View):
    records: list[ExecutionRecord]
    next: str | None
    """Pass it as `after` to go on. None if every execution has been searched."""

    @classmethod
    def of(cls, found: paging.Page[Execution]) -> Self:
        return cls(
            records=[ExecutionRecord.whole(each) for each in found.records], next=_next(found)
        )


class ExecutionPage(Page[ExecutionRecord]):
    next: str | None = Field(
        None, description="Where a bounded search stopped short. Pass it as `after` to go on."
    )

    @classmethod
    def of(cls, page: paging.Page[ExecutionRecord]) -> Self:
        return super().of(page).model_copy(update={"next": _next(page)})


def _next(found: paging.Page[object]) -> str | None:
    return None if found.next is None else str(found.next)
