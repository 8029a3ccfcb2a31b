"""Pauses, and the searches for the executions that they concern."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from sqlalchemy import case, func, null, or_, select, text

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.jobs import CURRENT_PAUSE, jobs, pauses
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.queue.pauses import Pause, Stage
from oncegate.domain.runs.executions import Wait
from oncegate.ports import topics
from oncegate.ports.repositories.queue import StepKind, StepSpan

c, e = pauses.c, executions.c

_ALL_CURRENT = Statement(select(pauses).where(text(CURRENT_PAUSE)))
_CURRENT = Statement(
    select(pauses).where(text(CURRENT_PAUSE), c.tenant == arg("tenant")), seldom_finds=True
)
_SINCE = Statement(
    select(pauses).where(
        c.tenant == arg("tenant"), or_(c.ends_at.is_(None), c.ends_at > number("since"))
    )
)
_ADD, _SAVE = sql.inserting(pauses), sql.updating(pauses, "id", "ends_at stage")
_OLD = select(c.id).where(c.stage == sql.constant(Stage.PAST), c.ends_at < number("before"))
_PURGE = Statement(pauses.delete().where(c.id.in_(_OLD.limit(number("limit")))))

_HAS_OPEN = select(e.seq).where(e.job_id == jobs.c.id, e.ended_at.is_(None)).limit(1)
_BUSY_JOBS = Statement(
    select(jobs.c.id, jobs.c.job_group).where(
        jobs.c.tenant == arg("tenant"), _HAS_OPEN.scalar_subquery().is_not(None)
    )
)

_STEP = e["id", "parent_id", "job_id", "waiting_for", "triggered_at", "ended_at"]
_steps = select(*_STEP).where(e.parent_id == arg("id")).cte("steps", recursive=True)
_steps = _steps.union_all(select(*_STEP).where(e.parent_id == _steps.c.id))
s = _steps.c
_SPANS = Statement(
    select(
        s.job_id,
        select(jobs.c.job_group).where(jobs.c.id == s.job_id).scalar_subquery(),
        func.min(s.triggered_at),
        case((func.count() == func.count(s.ended_at), func.max(s.ended_at)), else_=null()),
    ).group_by(s.parent_id, s.job_id)
)
_KINDS = Statement(
    select(func.min(s.id), s.waiting_for)
    .where(s.waiting_for.is_not(None))
    .group_by(s.parent_id, s.job_id, s.waiting_for)
)

# Advisory locks are shared by a whole database, in which each schema may hold a gate.
_GATE = func.hashtext(func.concat("oncegate claims in ", func.current_schema()))
_KEY = _GATE, func.hashtext(arg("tenant"))
_EXCLUDE = Statement(select(func.pg_advisory_xact_lock(*_KEY)), waits=True)
_ADMIT = Statement(select(func.pg_try_advisory_xact_lock_shared(*_KEY)), waits=True)

_pause, _row = lru_cache(1024)(reader(Pause, pauses)), writer(Pause, pauses)


class Pauses(Repository):
    def current(self, tenant: str | None) -> Sequence[Pause]:
        rows = self.db.all(_ALL_CURRENT) if tenant is None else self.db.all(_CURRENT, tenant=tenant)
        return sorted(map(_pause, map(tuple, rows)), key=lambda each: (each.started_at, each.id))

    def since(self, tenant: str, time: datetime) -> Sequence[Pause]:
        rows = self.db.all(_SINCE, tenant=tenant, since=to_millis(time))
        return [_pause(tuple(row)) for row in rows]

    def add(self, pause: Pause) -> None:
        self.db.run(_ADD, **_row(pause))
        self.db.announce(topics.TIMERS)

    def save(self, pause: Pause) -> None:
        self.db.run(_SAVE, **_row(pause))
        self.db.announce(topics.TIMERS)

    def purge(self, before: datetime, limit: int) -> int:
        return self.db.run(_PURGE, before=to_millis(before), limit=limit)

    def exclude_claims(self, tenant: str) -> None:
        if self.db.locks_rows:
            self.db.all(_EXCLUDE, tenant=tenant)

    def admit_claim(self, tenant: str) -> bool:
        return not self.db.locks_rows or bool(self.db.column(_ADMIT, tenant=tenant)[0])

    def busy_jobs(self, tenant: str) -> Sequence[tuple[int, str]]:
        return [(row[0], row[1]) for row in self.db.all(_BUSY_JOBS, tenant=tenant)]

    def step_spans(self, workflow_id: str) -> Sequence[StepSpan]:
        return [
            StepSpan(job_id, group, from_millis(first), sql.instant(last))
            for job_id, group, first, last in self.db.all(_SPANS, id=workflow_id)
        ]

    def step_kinds(self, workflow_id: str) -> Sequence[StepKind]:
        return [StepKind(key, Wait(wait)) for key, wait in self.db.all(_KINDS, id=workflow_id)]
