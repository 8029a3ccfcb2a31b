"""Workflows and fan-outs, and their children: the executions that are their steps or items."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, func, null, or_, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.repositories.pool_usage import ShownWaits
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.runs.executions import Status, Wait
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports import topics
from oncegate.ports.repositories.workflows import Deferred, Origin

c = executions.c

_DEFINED = Statement(
    select(jobs.c.name).where(
        jobs.c.tenant == arg("tenant"),
        JsonField(jobs.c.placement, "runner") == sql.constant(RunnerKind.WORKFLOW),
        ~jobs.c.pruned,
    )
)
# It leaves the results out, which could be megabytes for one workflow.
_RUNS = (
    select(c.step, c.id, jobs.c.name, *c["status", "waiting_for", "started_at", "ended_at"])
    .add_columns(c.result.is_not(None), c.job_id, c.tenant, c.pool, c.item_count, c.polling)
    .join_from(executions, jobs)
    .where(c.parent_id == arg("id"))
)
_STEPS = Statement(_RUNS.where(c.step > sql.constant("")))
_STEP = Statement(sql.pinned(_RUNS, c.step, arg("name")))


def _with_status(status: Any, *where: ColumnElement[bool]) -> Select[Any]:
    return sql.pinned(select(c.id).where(c.parent_id == arg("id"), *where), c.status, status)


@cache
def _any_with(statuses: tuple[Status, ...]) -> Statement:
    firsts = (_with_status(sql.constant(each)).limit(1).scalar_subquery() for each in statuses)
    return Statement(select(or_(*(each.is_not(None) for each in firsts))))


def _count_with(status: Status) -> ColumnElement[int]:
    rows = _with_status(sql.constant(status)).with_only_columns(c.status).subquery()
    return select(func.count()).select_from(rows).scalar_subquery()


_CHILDREN, _NOT_CANCELLING, _UNSTARTED = (
    Statement(_with_status(arg("status"), *where).limit(sql.number("limit")))
    for where in ((), (~c.cancelling,), (c.attempt == 0,))
)
_COUNT_OPEN = Statement(select(_count_with(Status.ACCEPTED) + _count_with(Status.RUNNING)))
_parent = executions.alias("parent")
_PARENT_REVISION = select(_parent.c.revision).where(_parent.c.id == c.parent_id).scalar_subquery()
_ORIGIN = Statement(
    select(c.parent_id, _PARENT_REVISION, c.step, c.rerun_of).where(c.id == arg("id"))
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
        shown = ShownWaits(self.db)
        return {row[0]: _step_run(row, shown) for row in self.db.all(_STEPS, id=workflow_id)}

    def step(self, workflow_id: str, name: str) -> StepRun | None:
        return self.db.one(_step_run, _STEP, id=workflow_id, name=name)

    def children(self, parent_id: str, statuses: Sequence[Status], limit: int) -> Sequence[str]:
        return self._children(_CHILDREN, parent_id, statuses, limit)

    def has_child(self, parent_id: str, statuses: tuple[Status, ...]) -> bool:
        return bool(self.db.column(_any_with(statuses), id=parent_id)[0])

    def count_open(self, parent_id: str) -> int:
        return int(self.db.column(_COUNT_OPEN, id=parent_id)[0])

    def children_to_cancel(self, parent_id: str, limit: int) -> Sequence[str]:
        return self._children(_NOT_CANCELLING, parent_id, (Status.RUNNING, Status.ACCEPTED), limit)

    def unstarted_children(self, parent_id: str, limit: int) -> Sequence[str]:
        return self._children(_UNSTARTED, parent_id, (Status.ACCEPTED,), limit)

    def origin(self, execution_id: str) -> Origin | None:
        return self.db.one(lambda row: Origin(*row), _ORIGIN, id=execution_id)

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

    def _children(
        self, statement: Statement, parent_id: str, statuses: Sequence[Status], limit: int
    ) -> Sequence[str]:
        ranges = [{"id": parent_id, "status": each.value, "limit": limit} for each in statuses]
        return [row[0] for values in ranges for row in self.db.all(statement, **values)][:limit]


def _step_run(row: Row, shown: ShownWaits | None = None) -> StepRun:
    _, key, job, status, stored, start, end, has_result, job_id, tenant, pool, items, polls = row
    wait = stored and Wait(stored)
    wait = shown.of(key, job_id, tenant, pool, wait) if shown else wait
    wait = "poll" if polls and wait is Wait.RETRY else wait
    times = sql.instant(start), sql.instant(end)
    return StepRun(key, job, Status[status], wait, *times, bool(has_result), items)
