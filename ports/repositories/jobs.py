"""Jobs, their definitions, the applies under way, and what became of a schedule's slots."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.calendars import NamedCalendar
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.jobs.sources import Source
from oncegate.domain.jobs.staged_applies import StagedApply, StagedChanges
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.forgotten_slots import Forgotten
from oncegate.domain.values import Frozen


class Jobs(Protocol):
    def get(self, tenant: str, job: str | int, /) -> Job | None:
        """Return the job with this name or id, even if it is pruned."""

    def lock(self, job_id: int, /) -> Job: ...
    def lock_only(self, job_id: int, /) -> None:
        """Lock the job's row without loading it."""

    def add(self, job: Job, definition: Definition, /) -> Job:
        """Insert the job, and return it with its new id."""

    def save(self, job: Job, definition: Definition | None = None, /) -> None:
        """Save the job. If a *definition* is given, store it as `job.revision`."""

    def definition(self, revision: int, /) -> Definition: ...
    def page(
        self, tenant: str, grant: Grant | None, paging: Paging, where: filters.Jobs = ..., /
    ) -> Page[Job]:
        """List the jobs within *grant*, except pruned ones."""

    def names(self, tenant: str, grant: Grant | None = None, /) -> Mapping[int, str]:
        """Return the job names by id, in the order of `page`. Inline steps' jobs are among them."""

    def inline_steps(self, workflow: Job, /) -> Sequence[Job]:
        """The jobs of all the inline steps that the workflow has ever had, by id."""

    def names_near(
        self, tenant: str, grant: Grant | None, name: str, limit: int, /
    ) -> Sequence[str]:
        """Up to *limit* names on either side of *name*, in alphabetical order."""

    def defined_by(self, tenant: str, /, *sources: str) -> Sequence[str]:
        """Return the sorted names of the jobs that the *sources* define."""

    def subscribers(self, tenant: str, hook: str, limit: int, /) -> Sequence[Job]:
        """Return the jobs, enabled or not, whose `on` names this hook. No other job is read."""

    def at_reboot(self) -> Sequence[Job]:
        """The enabled jobs of every tenant that run when a machine boots."""

    def groups(self, tenant: str, limit: int, grant: Grant | None = None, /) -> Sequence[str]:
        """Return the sorted names of the groups that have at least one job."""

    def take_due(self, limit: int, /) -> Sequence[Job]: ...
    def scheduled_ahead(self, after: datetime, limit: int, /) -> Sequence[int]:
        """Return the ids of the jobs whose `cursor_moved_at` is later than *after*."""

    def next_fire_at(self) -> datetime | None: ...
    def reseal(self, limit: int, /) -> int:
        """Re-encrypt up to *limit* definitions with the newest pepper, and return their count."""


class Sources(Protocol):
    def of(self, tenant: str, /) -> Sequence[Source]: ...
    def save(self, source: Source, /) -> None: ...
    def merge(self, tenant: str, merged: Collection[str], into: str, /) -> None:
        """Give everything that the sources *merged* own to the source *into*, and remove them."""


class JobNames(Protocol):
    def rename(self, job: Job, name: str, /) -> None:
        """Give the job another name, and remember the one that it has."""

    def former(self, job_id: int, /) -> Sequence[str]: ...
    def former_holders(self, tenant: str, name: str, /) -> Sequence[int]:
        """The ids of the jobs that have given up this name, in that order."""

    def job_of(self, revision: int, /) -> int:
        """The id of the job that has this revision, whatever its name is now."""

    def rename_in_grants(self, tenant: str, names: Mapping[str, str], /) -> None:
        """Replace each old job name with its new one, in the grant of every kind of credential."""


Sealed = tuple[str, bytes]


class StagedApplies(Protocol):
    def all(self) -> Sequence[StagedApply]: ...
    def seal(self, staged: StagedApply, content: StagedChanges, /) -> Sealed:
        """Encrypt the content for `add`. This is slow, so call it in a read transaction."""

    def add(self, staged: StagedApply, sealed: Sealed, /) -> None: ...
    def lock(self, apply_id: str, /) -> bool:
        """Lock the apply's record. Returns False if it has finished and the record is gone."""

    def content(self, apply_id: str, /) -> StagedChanges | None: ...
    def remove(self, apply_id: str, /) -> None: ...


class SlotRun(Frozen):
    slot: datetime
    execution_id: str
    succeeded: bool


class Backfills(Protocol):
    def runs(self, job_id: int, first: datetime, last: datetime, /) -> Sequence[SlotRun]:
        """The executions for the job's own slots that have succeeded or have not ended."""

    def forgotten(self, job_id: int, /) -> Sequence[Forgotten]: ...
    def forget(self, job_id: int | None, period: Forgotten, /) -> None:
        """Record a period of lost history for one job or, with None, for all jobs.

        None also covers the jobs that are defined later.
        """

    def widen_forgotten(self, job_id: int, period: Forgotten, /) -> None:
        """Extend the job's forgotten period of the same cause, so that it covers *period*.

        If the job has no such period, store *period* as a new one.
        """


class Calendars(Protocol):
    """Take the tenant's lock before changing a calendar."""

    def get(self, tenant: str, name: str, /) -> NamedCalendar | None: ...
    def of(self, tenant: str | None, /) -> Sequence[NamedCalendar]:
        """Return the calendars of one tenant, ordered by name, or those of all."""

    def add(self, calendar: NamedCalendar, /) -> None: ...
    def save(self, calendar: NamedCalendar, /) -> None: ...
    def remove(self, tenant: str, name: str, /) -> None: ...
    def users(self, tenant: str, name: str, /) -> Sequence[Job]:
        """Return the jobs that name the calendar, ordered by id."""

    def lock_users(self, tenant: str, name: str, /) -> Sequence[Job]: ...
