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
        """By name or id, pruned or not."""

    def lock(self, job_id: int, /) -> Job: ...
    def lock_only(self, job_id: int, /) -> None:
        """`lock`, without the reading."""

    def add(self, job: Job, definition: Definition, /) -> Job:
        """Returns the job with its id."""

    def save(self, job: Job, definition: Definition | None = None, /) -> None:
        """A *definition* is stored as the job's revision."""

    def definition(self, revision: int, /) -> Definition: ...
    def page(
        self, tenant: str, grant: Grant | None, paging: Paging, where: filters.Jobs = ..., /
    ) -> Page[Job]:
        """Without the pruned."""

    def names(self, tenant: str, grant: Grant | None = None, /) -> Mapping[int, str]:
        """By id, in the order of `page`."""

    def names_near(
        self, tenant: str, grant: Grant | None, name: str, limit: int, /
    ) -> Sequence[str]:
        """Up to *limit* names on either side of *name*, in alphabetical order."""

    def defined_by(self, tenant: str, source: str, /) -> Sequence[str]:
        """The names of the jobs that a file defines, in order."""

    def subscribers(self, tenant: str, hook: str, limit: int, /) -> Sequence[Job]:
        """The jobs, enabled or not, whose `on` names this hook. It reads no other job."""

    def at_reboot(self) -> Sequence[Job]:
        """The enabled jobs of every tenant that run when a machine boots."""

    def groups(self, tenant: str, limit: int, grant: Grant | None = None, /) -> Sequence[str]:
        """In order, and only those that still have a job."""

    def take_due(self, limit: int, /) -> Sequence[Job]: ...
    def scheduled_ahead(self, after: datetime, limit: int, /) -> Sequence[int]:
        """The ids of the jobs whose cursor was moved *after* that time."""

    def next_fire_at(self) -> datetime | None: ...
    def reseal(self, limit: int, /) -> int:
        """Encrypt a batch of definitions again, under the newest pepper."""
