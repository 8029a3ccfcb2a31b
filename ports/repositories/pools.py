"""Pools, and the executions that hold or want their slots."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from oncegate.domain.jobs.pools import Pool


class Pools(Protocol):
    def lock(self, tenant: str, /) -> None:
        """Take the tenant's lock, which covers all of its pools, until the transaction ends.

        One lock for all pools avoids deadlocks between them. Take it before any row lock where
        possible: if a body asks later and would have to wait, the store restarts it with the lock
        taken first.
        """

    def try_locks(self, tenants: Iterable[str], /) -> frozenset[str]:
        """Lock each tenant whose lock is free, and return all tenants found busy in this
        transaction.

        After this call, `lock` never waits. If it finds a tenant's lock taken, the store restarts
        the body, and this method then reports that tenant as busy.
        """

    def get(self, tenant: str, name: str, /) -> Pool | None: ...
    def of(self, tenant: str, /) -> Sequence[Pool]:
        """Return the tenant's pools, ordered by name."""

    def add(self, pool: Pool, /) -> None: ...
    def save(self, pool: Pool, /) -> None: ...
    def remove(self, tenant: str, name: str, /) -> None: ...
    def in_use(self, tenant: str, name: str, /) -> int:
        """Count the running attempts of the jobs that are in the pool now, even if they started
        earlier.
        """

    def room(self, tenant: str, name: str, /) -> int | None:
        """Count the pool's free slots. Returns None if there is no such pool."""

    def waiting(self, tenant: str, name: str, /) -> int:
        """Count the ready executions that need a slot in the pool."""

    def users(self, tenant: str, name: str, /) -> Mapping[str, str]:
        """Return the name and source file of each job that uses the pool."""

    def tenants_about_to_fire(self) -> Sequence[str]:
        """Return, sorted, the tenants in which a workflow or a job with a pool is due to fire."""
