"""Workflows, and the executions that are their steps."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import func, null, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.repositories.pool_usage import ShownWaits
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.runs.executions import Status, Wait
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports import topics
from oncegate.ports.repositories.workflows import Deferred

c = executions.c

_DEFINED = Statement(
    select(jobs.c.name).where(
        jobs.c.tenant == arg("tenant"),
        JsonField(jobs.c.placement, "runner") == sql.constant(RunnerKind.WORKFLOW),
        ~jobs.c.pruned,
    )
)
# It leaves the results out, which could be megabytes for one workflow.
_STEPS = Statement(
    select(c.step, c.id, jobs.c.name, *c["status", "waiting_for", "started_at", "ended_at"])
    .add_columns(c.result.is_not(None), c.job_id, c.tenant, c.pool)
    .join_from(executions, jobs)
    .where(c.parent_id == arg("id"))
)
_ONE = executions.update().where(c.id == arg("id"))
_DEFER = Statement(_ONE.where(c.deferred_at.is_(None)).values(deferred_at=arg("now")))
_IS_DEFERRED = Statement(select(c.deferred_at.is_not(None)).where(c.id == arg("id")))
_UNDEFER = Statement(_ONE.values(deferred_at=null()))
_LATEST_RESUME = Statement(select(c.latest_resume).where(c.id == arg("id")))
_SET_LATEST_RESUME = Statement(
    executions.update()
    .where((c.id == arg("id")) | (c.latest_resume == arg("id")))
    .values(latest_resume=arg("latest"))
)
_PLACE = func.row_number().over(
    partition_by=c.tenant, order_by=(c.cancelling.desc(), c.deferred_at, c.seq)
)
_LINES = (
    select(c.tenant, c.cancelling, c.id, _PLACE.label("place"))
    .where(c.waiting_for == sql.constant(Wait.STEPS), c.deferred_at.is_not(None))
    .subquery()
)
_DEFERRED = Statement(
    select(_LINES)
    .where(_LINES.c.place <= sql.number("limit"))
    .order_by(_LINES.c.tenant, _LINES.c.place)
)
_STOPPING = Statement(select(c.cancelling, c.parent_id).where(c.id == arg("id")))
_REVISION = Statement(
    select(jobs.c.name, jobs.c.revision).where(
        jobs.c.tenant == arg("tenant"), jobs.c.name == arg("name")
    )
)


class Workflows(Repository):
    def defined(self, tenant: str) -> Sequence[str]:
        return self.db.column(_DEFINED, tenant=tenant)

    def steps(self, workflow_id: str) -> Mapping[str, StepRun]:
        rows, shown = self.db.all(_STEPS, id=workflow_id), ShownWaits(self.db)
        return {
            step: StepRun(
                key,
                job,
                Status[status],
                shown.of(key, job_id, tenant, pool, wait and Wait(wait)),
                sql.instant(start),
                sql.instant(end),
                bool(result),
            )
            for step, key, job, status, wait, start, end, result, job_id, tenant, pool in rows
        }

    def defer(self, workflow_id: str) -> None:
        self.db.run(_DEFER, id=workflow_id, now=to_millis(self.db.now))
        self.db.announce(topics.WORKFLOWS)

    def is_deferred(self, workflow_id: str) -> bool:
        return any(self.db.column(_IS_DEFERRED, id=workflow_id))

    def undefer(self, workflow_id: str) -> None:
        self.db.run(_UNDEFER, id=workflow_id)

    def deferred(self, limit: int) -> Sequence[Deferred]:
        rows = self.db.all(_DEFERRED, limit=limit)
        return [Deferred(tenant, bool(cancelling), key) for tenant, cancelling, key, _ in rows]

    def is_stopping(self, workflow_id: str) -> bool:
        for cancelling, parent_id in self.db.all(_STOPPING, id=workflow_id):
            return bool(cancelling or (parent_id and self.is_stopping(parent_id)))
        return False

    def revisions(self, tenant: str, jobs: Collection[str]) -> Mapping[str, int]:
        rows = self.db.all_each(_REVISION, [{"tenant": tenant, "name": name} for name in jobs])
        return dict(map(tuple, rows))

    def latest_resume(self, workflow_id: str) -> str | None:
        return next(iter(self.db.column(_LATEST_RESUME, id=workflow_id)), None)

    def set_latest_resume(self, workflow_id: str, latest_id: str) -> None:
        self.db.run(_SET_LATEST_RESUME, id=workflow_id, latest=latest_id)
