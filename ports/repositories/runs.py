"""Executions, their output, totals and secrets, and the searches through them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.params import Value
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import Execution, ExecutionSummary, Wait
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.runs.items import Item
from oncegate.domain.runs.output import Chunk
from oncegate.domain.runs.resources import Resources
from oncegate.domain.runs.totals import Ended, Pending
from oncegate.domain.values import Frozen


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
        """Return the job's latest *count* executions, newest first, without kept steps."""

    def latest_success(self, job_id: int, /) -> Execution | None: ...

    def latest_resources(self, job_id: int, count: int, /) -> dict[str, Resources]:
        """By the id of each of those executions, what its last measured attempt used."""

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
        """Count executions that have just ended."""

    def add_failure(self, execution: Execution, /) -> None:
        """Mark its job as failing, or add one to the count of a job that already is."""

    def clear_failures(self, job_id: int, /) -> None: ...
    def ended(self, tenant: str, /) -> Sequence[Ended]: ...
    def pending(self, tenant: str, /) -> Sequence[Pending]: ...


class Output(Protocol):
    def add(self, execution_id: str, chunks: Iterable[Chunk], /) -> None: ...
    def drop(self, execution_id: str, within: range, /) -> None: ...
    def since(self, execution_id: str, offset: int, /) -> Sequence[Chunk]: ...
    def window(self, execution_id: str, offset: int, size: int, /) -> Sequence[Chunk]:
        """Return about *size* bytes of output from *offset*, rounded up to whole chunks."""

    def before(self, execution_id: str, offset: int, size: int, /) -> Sequence[Chunk]:
        """Return the last chunk that starts before *offset*, and those within *size* before it."""


class ExecutionSecrets(Protocol):
    """An execution's encrypted values, which are deleted with the execution at the latest.

    Reading raises `PepperMissing` if this process lacks the pepper, and `Damaged` if the value is
    missing or cannot be decrypted.
    """

    def add_params(self, execution_id: str, values: Mapping[str, Value], /) -> None:
        """Store the secret parameters. `Executions.save` erases them when the execution ends."""

    def params(self, execution_id: str, /) -> Mapping[str, Value]: ...

    def add_fingerprint(self, execution_id: str, fingerprint: bytes, /) -> None:
        """Store a receipt's fingerprint. `Executions.drop_receipt` erases it."""

    def fingerprint(self, execution_id: str, /) -> bytes: ...

    def add_result(self, execution_id: str, whole: str, /) -> None: ...
    def result(self, execution_id: str, /) -> str | None:
        """A step's result before masking, or None if masking did not change it."""

    def copy_result(self, source_id: str, execution_id: str, /) -> None:
        """Copy the unmasked result of *source_id*, if it has one, without decrypting it."""

    def add_items(self, fan_out_id: str, items: Sequence[Item], /) -> None:
        """Store a fan-out's list. `Executions.save` erases a secret one when the fan-out ends."""

    def items(self, fan_out_id: str, indexes: range, /) -> Sequence[Item]: ...

    def reseal(self, limit: int, /) -> int:
        """Re-encrypt up to *limit* values with the newest pepper, and return their count."""


class Approvals(Protocol):
    def jobs_waiting(self, tenant: str, /) -> Sequence[int]:
        """Return the ids of the jobs that have an execution waiting for approval."""

    def waiting(self, job_id: int, limit: int, /) -> Sequence[Execution]:
        """Return the job's executions that wait for approval, oldest first."""

    def newest(self, job_id: int, /) -> Execution | None:
        """Return the last of the job's executions that wait for approval."""


class WaitingRun(Frozen):
    execution_id: str
    job_id: int
    position: int
    """Its place in the order of acceptance: higher means accepted later."""


class WaitingRuns(Protocol):
    """The waiting executions of one job."""

    def count(self, job_id: int, /) -> int:
        """Count the job's waiting executions.

        A workflow waits until a step has an attempt or it is stopped.
        """

    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int, /
    ) -> Sequence[WaitingRun]:
        """List the job's executions with this *wait* below position *before*, newest first."""

    def oldest(
        self, job_id: int, waits: Collection[Wait], after: int, limit: int, /
    ) -> Sequence[WaitingRun]:
        """List the job's executions with these *waits* above position *after*, oldest first."""

    def unstarted_slots(self, job_id: int, limit: int, /) -> Sequence[str]:
        """Return the newest slots that wait for a pause, overlap, a claim or steps."""

    def request_review(self, job_id: int, /) -> None:
        """Request a new check of all the job's waiting executions, if it has any.

        Lock the job first.
        """

    def restart_reviews(self, job_ids: Collection[int], /) -> None:
        """Request a review of each job. Take the tenant's lock first."""

    def reviews(self, tenant: str | None, limit: int, /) -> Sequence[tuple[str, int]]:
        """Return the tenant and id of each job with a pending review, in one tenant or in all."""

    def review_position(self, job_id: int, /) -> int | None: ...
    def save_review(self, job_id: int, position: int | None, /) -> None:
        """Save how far the job's review has got. A *position* of None ends the review."""


class Entry(Frozen):
    position: int
    """The execution's place in the order of acceptance. It stays valid after a deletion."""
    execution_id: str
    output_size: int


class Search(Protocol):
    def entries(
        self, tenant: str, grant: Grant | None, where: filters.Executions, paging: Paging, /
    ) -> Page[Entry]:
        """List the same executions as `Executions.page`, without loading their rows."""
