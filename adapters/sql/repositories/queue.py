"""The executions that have not ended. Each query here has a partial index of its own."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, false, or_, select, true

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.executions import WHOLE, execution
from oncegate.adapters.sql.repositories.jobs import covered_by
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.access import Grant
from oncegate.domain.executions import Execution
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs import DEVICE_LANE

c = executions.c
_DEVICE = sql.constant(DEVICE_LANE)
_DUE = WHOLE.where(c.due_at <= arg("now")).order_by(c.due_at, c.seq).limit(sql.number("limit"))
_OPEN = select(c.id).where(c.job_id == arg("job_id"), c.ended_at.is_(None)).order_by(c.seq).limit(1)
_BUSY = Statement(_OPEN.where(c.queued == false()))
_FIRST_QUEUED = Statement(_OPEN.where(c.queued == true()))
_EXPIRED = select(c.id).where(c.lease_ends_at <= arg("now")).order_by(c.lease_ends_at)
_OVERDUE = Statement(_EXPIRED.limit(sql.number("limit")))
_HELD = Statement(select(c.id, c.cancelling).where(c.lease_ends_at > 0, c.holder == arg("holder")))
_UNSENT = (
    c.due_at <= arg("now"),
    c.lane != _DEVICE,
    # One that was sent before it fell due was sent for an earlier attempt.
    or_(c.sent_at.is_(None), c.sent_at < c.due_at, c.sent_at <= arg("since")),
)
_UNSENT_LANES = Statement(select(c.lane).distinct().where(*_UNSENT))
_OLDEST_UNSENT = select(c.id).where(*_UNSENT, c.lane == arg("lane")).order_by(c.due_at, c.seq)
_TAKE_UNSENT = sql.locked(_OLDEST_UNSENT.limit(sql.number("limit")), executions, skip=True)


class Queue(Repository):
    def next_due_at(self, lanes: frozenset[str]) -> datetime | None:
        return self.db.one(lambda row: sql.instant(row[0]), _for_workers(lanes)[0])

    def take_due(self, lanes: frozenset[str], limit: int) -> Sequence[Execution]:
        rows = self.db.all(_for_workers(lanes)[1], now=to_millis(self.db.now), limit=limit)
        return [execution(row) for row in rows]

    def unsent_lanes(self, since: datetime) -> Sequence[str]:
        return self.db.column(_UNSENT_LANES, now=to_millis(self.db.now), since=to_millis(since))

    def mark_sent(self, lane: str, since: datetime, limit: int) -> Sequence[str]:
        now = to_millis(self.db.now)
        ids = self.db.column(_TAKE_UNSENT, now=now, since=to_millis(since), lane=lane, limit=limit)
        if ids:
            self.db.run(Statement(executions.update().where(c.id.in_(ids)).values(sent_at=now)))
        return ids

    def any_for_device(self, tenant: str, grant: Grant) -> bool:
        return self._first(_for_devices(tenant, grant)[0]) is not None

    def take_for_device(self, tenant: str, grant: Grant) -> Execution | None:
        return self._first(_for_devices(tenant, grant)[1])

    def busy(self, job_id: int) -> bool:
        return bool(self.db.all(_BUSY, job_id=job_id))

    def first_queued(self, job_id: int) -> str | None:
        return self.db.one(lambda row: str(row[0]), _FIRST_QUEUED, job_id=job_id)

    def overdue(self, limit: int) -> Sequence[str]:
        return self.db.column(_OVERDUE, now=to_millis(self.db.now), limit=limit)

    def held_by(self, holder: str) -> Mapping[str, bool]:
        return {row[0]: bool(row[1]) for row in self.db.all(_HELD, holder=holder)}

    def _first(self, statement: Statement) -> Execution | None:
        return self.db.one(execution, statement, now=to_millis(self.db.now), limit=1)


@lru_cache(16)
def _for_workers(lanes: frozenset[str]) -> tuple[Statement, Statement]:
    where = c.lane != _DEVICE, c.lane.in_(sorted(lanes))
    soonest = select(c.due_at).where(c.due_at.is_not(None), *where).order_by(c.due_at).limit(1)
    return Statement(soonest), sql.locked(_DUE.where(*where), executions, skip=True)


@lru_cache(256)
def _for_devices(tenant: str, grant: Grant) -> tuple[Statement, Statement]:
    own = sql.unindexed(c.tenant) == tenant
    rows: Select[Any] = _DUE.where(c.lane == _DEVICE, own, covered_by(grant))
    return Statement(rows), sql.locked(rows, executions, skip=True)
