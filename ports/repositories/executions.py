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
        """Lock the executions. Without *wait*, skip those that another transaction has locked."""

    def add(self, execution: Execution, receipt: Receipt | None = None, /) -> None: ...
    def save(self, *executions: Execution) -> None:
        """Save the executions, and erase the secret parameters of those that have ended."""

    def receipt(
        self, job_id: int, owner: str, key: bytes, /
    ) -> tuple[Receipt, ExecutionSummary] | None: ...
    def drop_receipt(self, execution_id: str, /) -> None: ...
    def has_fired(self, job_id: int, slot: datetime, /) -> bool:
        """Whether that slot of the job's schedule has an execution that was not SKIPPED."""

    def reruns(self, execution_id: str, /) -> Sequence[ExecutionSummary]:
        """Return the direct reruns of an execution, oldest first."""

    def ids_ending(self, tenant: str, ending: str, reach: int, /) -> Sequence[str]:
        """Return the ids that end with *ending*, among the tenant's latest *reach* executions."""

    def latest(self, job_id: int, count: int, /) -> Sequence[ExecutionSummary]:
        """Return the job's latest *count* executions, newest first."""

    def page(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging, /
    ) -> Page[Execution]:
        """List executions. The caller must turn `where.job` into *grant*, and apply `where.grep`.

        A filter that no index covers may stop early: see `Page.next`.
        """

    def remove(self, execution_ids: Collection[str], /) -> None:
        """Delete executions with their output, claims, deliveries and evidence records."""


class Totals(Protocol):
    def add(self, *executions: Execution) -> None:
        """Add executions that have just ended to the totals, and record whether their jobs are
        failing.
        """

    def ended(self, tenant: str, /) -> Sequence[Ended]: ...
    def pending(self, tenant: str, /) -> Sequence[Pending]: ...


class Output(Protocol):
    def add(self, execution_id: str, chunks: Iterable[Chunk], /) -> None: ...
    def drop(self, execution_id: str, within: range, /) -> None: ...
    def since(self, execution_id: str, offset: int, /) -> Sequence[Chunk]: ...
    def window(self, execution_id: str, offset: int, size: int, /) -> Sequence[Chunk]:
        """Return about *size* bytes of output from *offset*, rounded up to whole chunks."""
