"""Executions, their output and their totals."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import Execution, ExecutionSummary
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.runs.output import Chunk
from oncegate.domain.runs.totals import Ended, Pending


class Executions(Protocol):
    def summary(self, execution_id: str, /) -> ExecutionSummary | None: ...
    def get(self, execution_id: str, /) -> Execution | None: ...
    def lock(self, execution_id: str, /) -> Execution | None: ...
    def lock_all(
        self, execution_ids: Collection[str], /, *, wait: bool = True
    ) -> Sequence[Execution]:
        """Without *wait*, a locked one is left out."""

    def add(self, execution: Execution, receipt: Receipt | None = None, /) -> None: ...
    def save(self, *executions: Execution) -> None:
        """Saving an execution's end erases its secret parameters, whatever ended it."""

    def receipt(
        self, job_id: int, owner: str, key: bytes, /
    ) -> tuple[Receipt, ExecutionSummary] | None: ...
    def drop_receipt(self, execution_id: str, /) -> None: ...
    def has_fired(self, job_id: int, slot: datetime, /) -> bool:
        """Whether that slot of the job's schedule has an execution that was not SKIPPED."""

    def reruns(self, execution_id: str, /) -> Sequence[ExecutionSummary]:
        """The executions whose `rerun_of` it is, oldest first."""

    def ids_ending(self, tenant: str, ending: str, reach: int, /) -> Sequence[str]:
        """The ids with that ending, among the tenant's latest *reach* executions."""

    def latest(self, job_id: int, count: int, /) -> Sequence[ExecutionSummary]:
        """Newest first."""

    def page(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging, /
    ) -> Page[Execution]:
        """*grant* stands for `where.job`, and `where.grep` is left to the caller.

        What no index covers is searched in stages.
        """

    def remove(self, execution_ids: Collection[str], /) -> None:
        """With their output, claims, deliveries and records of evidence."""


class Totals(Protocol):
    def add(self, *executions: Execution) -> None:
        """Count those that have just ended, and note whether their jobs are in trouble."""

    def ended(self, tenant: str, /) -> Sequence[Ended]: ...
    def pending(self, tenant: str, /) -> Sequence[Pending]: ...


class Output(Protocol):
    def add(self, execution_id: str, chunks: Iterable[Chunk], /) -> None: ...
    def drop(self, execution_id: str, within: range, /) -> None: ...
    def since(self, execution_id: str, offset: int, /) -> Sequence[Chunk]: ...
    def window(self, execution_id: str, offset: int, size: int, /) -> Sequence[Chunk]:
        """The first of `since`: about *size* bytes, rounded up to whole chunks."""
