"""Counting the free slots of a pool. No slot is stored: an attempt that runs is one."""

from typing import TypeVar

from sqlalchemy import func, select

from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.schema.jobs import jobs, pools
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Connection, Statement, arg, number, unindexed
from oncegate.domain.runs.executions import READY, ExecutionSummary, Wait
from oncegate.domain.values import replace

E = TypeVar("E", bound=ExecutionSummary)

e = executions.c
_SIZE = Statement(
    select(pools.c.size).where(pools.c.tenant == arg("tenant"), pools.c.name == arg("name"))
)
# It reads the index of leases, so its cost does not depend on how many executions wait.
_LEASED = (
    select(e.job_id)
    .where(e.lease_ends_at > 0, unindexed(e.tenant) == arg("tenant"))
    .order_by(e.lease_ends_at)
    .offset(0)
).subquery()
_POOL = (
    select(JsonField(jobs.c.rules, "pool")).where(jobs.c.id == _LEASED.c.job_id).scalar_subquery()
)
_RUNNING = Statement(select(_POOL, func.count()).select_from(_LEASED).group_by(_LEASED.c.job_id))
_NAME = select(jobs.c.name).where(jobs.c.id == _LEASED.c.job_id).scalar_subquery()
_RUNNING_BY_JOB = Statement(
    select(_POOL, _NAME, func.count()).select_from(_LEASED).group_by(_LEASED.c.job_id)
)
_OLDEST = Statement(
    select(e.id)
    .where(e.job_id == arg("job_id"), e.ended_at.is_(None), e.waiting_for == arg("wait"))
    .order_by(e.seq)
    .limit(number("limit"))
)


def in_use(db: Connection, tenant: str, name: str) -> int:
    rows = db.all(_RUNNING, tenant=tenant)
    return sum(count for pool, count in rows if pool == name)


def holders(db: Connection, tenant: str, name: str) -> dict[str, int]:
    rows = db.all(_RUNNING_BY_JOB, tenant=tenant)
    return {job: count for pool, job, count in rows if pool == name}


def room(db: Connection, tenant: str, name: str) -> int | None:
    for size in db.column(_SIZE, tenant=tenant, name=name):
        return max(int(size) - in_use(db, tenant, name), 0)
    return None


class ShownWaits:
    """Shows a ready execution as waiting for its pool if the pool has no slot left for it.

    That is so if the pool is full, or if older executions of its job will take every free slot.
    """

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._rooms: dict[tuple[str, str], int | None] = {}
        self._fitting: dict[tuple[int, str, Wait], set[str]] = {}

    def of(
        self, execution_id: str, job_id: int, tenant: str, pool: str | None, stored: Wait | None
    ) -> Wait | None:
        if pool is None or stored is None or stored not in READY:
            return stored
        if (tenant, pool) not in self._rooms:
            self._rooms[tenant, pool] = room(self._db, tenant, pool)
        free = self._rooms[tenant, pool]
        if free is None:
            return stored
        if (line := (job_id, pool, stored)) not in self._fitting:
            oldest = self._db.column(_OLDEST, job_id=job_id, wait=str(stored), limit=free)
            self._fitting[line] = set(oldest)
        fitting = self._fitting[line]
        return stored if len(fitting) < free or execution_id in fitting else Wait.POOL

    def on(self, execution: E, pool: str | None) -> E:
        stored = execution.waiting_for
        wait = self.of(execution.id, execution.job_id, execution.tenant, pool, stored)
        return execution if wait is stored else replace(execution, waiting_for=wait)
