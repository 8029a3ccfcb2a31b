"""Searches that no index covers. They run in stages, each with a bounded cost."""

from collections.abc import Callable
from typing import TypeVar

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.paging import MOST, Page, Paging
from oncegate.domain.runs import output, terminal
from oncegate.domain.runs.executions import Execution
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx

T = TypeVar("T")

MAX_EXECUTIONS, MAX_BYTES = 1000, 8 * 2**20
"""One stage of an output search stops after this many executions, or this many bytes."""


def in_output(
    tx: Tx, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging
) -> Page[Execution]:
    """Run one stage of an output search, which also stops at a full page.

    Authorize the caller first.
    """
    if where.sort == "duration":
        raise Invalid(
            message("search_by_duration", "A search of output cannot be sorted by duration.")
        )
    sought, wanted = (where.grep or "").casefold(), paging.offset + paging.size
    stage = tx.search.entries(tenant, grant, where, Paging(1, MAX_EXECUTIONS + 1, 0, paging.after))
    found: list[Execution] = []
    size, stop = 0, stage.next
    for looked_at, entry in enumerate(stage.records):
        if len(found) >= wanted or looked_at >= MAX_EXECUTIONS or size >= MAX_BYTES:
            stop = stage.records[looked_at - 1].position
            break
        chunks = tx.output.since(entry.execution_id, 0) if entry.output_size else ()
        printed = output.excerpt(chunks, 0, entry.output_size, True)
        size += len(printed.data)
        shown = terminal.as_shown(printed.text)
        if sought in shown.casefold() and (match := tx.executions.get(entry.execution_id)):
            found.append(match)
    return replace(Page.cut(found, paging), next=stop)


def gather(
    stage: Callable[[Paging], Page[T]], limit: int, after: int | None = None, stages: int = MOST
) -> Page[T]:
    """Run up to *stages* stages, each in its own read, until *limit* records are found."""
    paging = Paging(1, limit, 0, after)
    found: list[T] = []
    for _ in range(stages):
        page = stage(replace(paging, size=limit - len(found), after=after))
        found += page.records
        if (after := page.next) is None or len(found) >= limit:
            break
    return Page(found, len(found), paging, after)
