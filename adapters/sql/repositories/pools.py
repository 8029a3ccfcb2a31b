"""Pools, and the executions that hold or want their slots."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from pydantic_core import from_json
from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql import tenant_locks
from oncegate.adapters.sql.repositories.executions import WHOLE, execution
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.executions import READY, executions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.pools import pools
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.instants import to_millis
from oncegate.domain.placement import RunnerKind
from oncegate.domain.pools import Pool

c, e = pools.c, executions.c
_named = by_name(pools)

_OF = select(pools).where(c.tenant == arg("tenant"))
_GET, _ALL = Statement(_OF.where(c.name == arg("name"))), Statement(_OF.order_by(c.name))
_ADD = sql.inserting(pools)
_SAVE = sql.updating(pools, "tenant name", "source size last_job_id")
_REMOVE = Statement(pools.delete().where(c.tenant == arg("tenant"), c.name == arg("name")))

_HAS_POOL = jobs.c.rules.contains('"pool":"')
_IS_WORKFLOW = jobs.c.placement.contains(f'"runner":"{RunnerKind.WORKFLOW}"')
_DUE = Statement(
    select(jobs.c.tenant).where(jobs.c.next_fire_at <= arg("now"), _HAS_POOL | _IS_WORKFLOW)
)
_JOBS_IN_POOLS = Statement(
    select(*jobs.c["name", "source", "rules"])
    .where(jobs.c.tenant == arg("tenant"), ~jobs.c.pruned, _HAS_POOL)
    .order_by(jobs.c.name)
)

_MEMBER = e.tenant == arg("tenant"), e.pool == arg("name"), e.ended_at.is_(None)
_COUNT = select(func.count()).select_from(executions).where(*_MEMBER)
# One statement, or an execution that is claimed between two of them would be counted by neither.
_IN_USE = Statement(
    select(
        _COUNT.where(e.waiting_for.is_(None)).scalar_subquery()
        + _COUNT.where(e.waiting_for.in_(list(map(sql.constant, READY)))).scalar_subquery()
    )
)
_WAITS = (*_MEMBER, e.waiting_for == sql.constant(Wait.POOL))
_WAITING = Statement(_COUNT.where(e.waiting_for == sql.constant(Wait.POOL)))
_HIGHEST = Statement(select(e.priority).where(*_WAITS).order_by(e.priority.desc()).limit(1))
# The last column changes no order. It keeps PostgreSQL from reading through another index.
_NEXT = sql.locked(
    WHOLE.where(*_WAITS, e.priority == arg("priority"), e.job_id > arg("job_id"))
    .order_by(e.job_id, e.seq, e.attempt)
    .limit(1),
    executions,
)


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
        return int(self.db.column(_IN_USE, tenant=tenant, name=name)[0])

    def waiting(self, tenant: str, name: str) -> int:
        return int(self.db.column(_WAITING, tenant=tenant, name=name)[0])

    def users(self, tenant: str, name: str) -> Mapping[str, str]:
        rows = self.db.all(_JOBS_IN_POOLS, tenant=tenant)
        return {job: source for job, source, rules in rows if from_json(rules).get("pool") == name}

    def tenants_about_to_fire(self) -> Sequence[str]:
        return sorted(set(self.db.column(_DUE, now=to_millis(self.db.now))))

    def lock_next(self, tenant: str, name: str, after_job: int) -> Execution | None:
        for priority in self.db.column(_HIGHEST, tenant=tenant, name=name):
            line = {"tenant": tenant, "name": name, "priority": priority}
            following = self.db.one(execution, _NEXT, **line, job_id=after_job)
            return following or self.db.one(execution, _NEXT, **line, job_id=0)
        return None


def _pool(row: Row) -> Pool:
    return Pool(**_named(row))
