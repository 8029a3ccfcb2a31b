"""Jobs and their definitions."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.paging import Page, Paging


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
        """Return the job names by id, in the order of `page`."""

    def names_near(
        self, tenant: str, grant: Grant | None, name: str, limit: int, /
    ) -> Sequence[str]:
        """Up to *limit* names on either side of *name*, in alphabetical order."""

    def defined_by(self, tenant: str, source: str, /) -> Sequence[str]:
        """Return the sorted names of the jobs that the file *source* defines."""

    def subscribers(self, tenant: str, hook: str, limit: int, /) -> Sequence[Job]:
        """Return the jobs, enabled or not, whose `on` names this hook, without scanning
        other jobs.
        """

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
