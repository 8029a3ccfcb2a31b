"""Pools, and the executions that hold or want their slots."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import asdict
from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql import tenant_locks
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.repositories import pool_usage
from oncegate.adapters.sql.rows import reader
from oncegate.adapters.sql.schema.jobs import jobs, pools
from oncegate.adapters.sql.schema.runs import READY, executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.jobs.pools import Pool

c, e = pools.c, executions.c

_OF = select(pools).where(c.tenant == arg("tenant"))
_GET, _ALL = Statement(_OF.where(c.name == arg("name"))), Statement(_OF.order_by(c.name))
_ADD = sql.inserting(pools)
_SAVE = sql.updating(pools, "tenant name", "source size")
_REMOVE = Statement(pools.delete().where(c.tenant == arg("tenant"), c.name == arg("name")))

_POOL = JsonField(jobs.c.rules, "pool")
_IS_WORKFLOW = JsonField(jobs.c.placement, "runner") == sql.constant(RunnerKind.WORKFLOW)
_DUE = Statement(
    select(jobs.c.tenant).where(
        jobs.c.next_fire_at <= arg("now"), _POOL.is_not(None) | _IS_WORKFLOW
    )
)
_JOBS_IN_POOL = Statement(
    select(*jobs.c["name", "source"])
    .where(jobs.c.tenant == arg("tenant"), ~jobs.c.pruned, arg("name") == _POOL)
    .order_by(jobs.c.name)
)

_WAITING = Statement(
    select(func.count())
    .where(e.tenant == arg("tenant"), e.pool == arg("name"), e.ended_at.is_(None))
    .where(e.waiting_for.in_(list(map(sql.constant, READY))))
)

_pool = reader(Pool, pools)


class Pools(Repository):
    def lock(self, tenant: str) -> None:
        if self.db.locks_rows:
            tenant_locks.lock(self.db, tenant)

    def try_locks(self, tenants: Iterable[str]) -> frozenset[str]:
        return tenant_locks.try_locks(self.db, tenants) if self.db.locks_rows else frozenset()

    def get(self, tenant: str, name: str) -> Pool | None:
        return self.db.one(_pool, _GET, tenant=tenant, name=name)

    def of(self, tenant: str) -> Sequence[Pool]:
        return [_pool(row) for row in self.db.all(_ALL, tenant=tenant)]

    def add(self, pool: Pool) -> None:
        self.db.run(_ADD, **asdict(pool))

    def save(self, pool: Pool) -> None:
        self.db.run(_SAVE, **asdict(pool))

    def remove(self, tenant: str, name: str) -> None:
        self.db.run(_REMOVE, tenant=tenant, name=name)

    def in_use(self, tenant: str, name: str) -> int:
        return pool_usage.in_use(self.db, tenant, name)

    def holders(self, tenant: str, name: str) -> Mapping[str, int]:
        return pool_usage.holders(self.db, tenant, name)

    def room(self, tenant: str, name: str) -> int | None:
        return pool_usage.room(self.db, tenant, name)

    def waiting(self, tenant: str, name: str) -> int:
        return int(self.db.column(_WAITING, tenant=tenant, name=name)[0])

    def users(self, tenant: str, name: str) -> Mapping[str, str]:
        return dict(map(tuple, self.db.all(_JOBS_IN_POOL, tenant=tenant, name=name)))

    def tenants_about_to_fire(self) -> Sequence[str]:
        return sorted(set(self.db.column(_DUE, now=to_millis(self.db.now))))
