"""Counting the free slots of a pool. No slot is stored: an attempt that runs is one."""

from functools import lru_cache
from typing import TypeVar

from pydantic_core import from_json
from sqlalchemy import func, select

from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.pools import pools
from oncegate.adapters.sql.statements import Connection, Statement, arg, unindexed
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
_RULES = select(jobs.c.rules).where(jobs.c.id == _LEASED.c.job_id).scalar_subquery()
_RUNNING = Statement(select(_RULES, func.count()).select_from(_LEASED).group_by(_LEASED.c.job_id))


@lru_cache(1024)
def _pool_in(rules: str) -> object:
    return from_json(rules).get("pool")


def in_use(db: Connection, tenant: str, name: str) -> int:
    rows = db.all(_RUNNING, tenant=tenant)
    return sum(count for rules, count in rows if _pool_in(rules) == name)


def room(db: Connection, tenant: str, name: str) -> int | None:
    for size in db.column(_SIZE, tenant=tenant, name=name):
        return max(int(size) - in_use(db, tenant, name), 0)
    return None


class ShownWaits:
    """A ready execution whose pool is full is shown as waiting for that pool."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._full: dict[tuple[str, str], bool] = {}

    def of(self, tenant: str, pool: str | None, stored: Wait | None) -> Wait | None:
        if pool is None or stored not in READY:
            return stored
        if (tenant, pool) not in self._full:
            self._full[tenant, pool] = room(self._db, tenant, pool) == 0
        return Wait.POOL if self._full[tenant, pool] else stored

    def on(self, execution: E, pool: str | None) -> E:
        wait = self.of(execution.tenant, pool, execution.waiting_for)
        return execution if wait is execution.waiting_for else replace(execution, waiting_for=wait)
