"""Pools, and the executions that hold or want their slots."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from oncegate.domain.jobs.pools import Pool


class Pools(Protocol):
    def lock(self, tenant: str, /) -> None:
        """Keep other writers off all of the tenant's pools until the transaction ends.

        One lock for them all cannot be taken in two orders. Take it before any row's lock
        where you can: a body that asks later, and would have to wait, is run again with it.
        """

    def try_locks(self, tenants: Iterable[str], /) -> frozenset[str]:
        """`lock` those that are free, and return every tenant that the transaction found busy.

        From then on, a `lock` of any other tenant does not wait. If that lock is taken, the body
        runs again, and finds the tenant among the busy ones.
        """

    def get(self, tenant: str, name: str, /) -> Pool | None: ...
    def of(self, tenant: str, /) -> Sequence[Pool]:
        """By name."""

    def add(self, pool: Pool, /) -> None: ...
    def save(self, pool: Pool, /) -> None: ...
    def remove(self, tenant: str, name: str, /) -> None: ...
    def in_use(self, tenant: str, name: str, /) -> int:
        """How many attempts run of the jobs that are in it now, whenever they began."""

    def room(self, tenant: str, name: str, /) -> int | None:
        """How many of its slots are free. None if there is no such pool."""

    def waiting(self, tenant: str, name: str, /) -> int:
        """How many of its executions are ready, and so need a slot."""

    def users(self, tenant: str, name: str, /) -> Mapping[str, str]:
        """The source of each job that names it, by the job's name."""

    def tenants_about_to_fire(self) -> Sequence[str]:
        """In order, those in which a slot is due of a workflow, or of a job that has a pool."""
