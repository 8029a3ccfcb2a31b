"""The executions that have not ended. Each query here has a partial index of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Select, func, null, or_, select, text

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories import overlaps
from oncegate.adapters.sql.repositories.executions import WHOLE, execution
from oncegate.adapters.sql.repositories.jobs import placement_of, placement_text
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import READY, TIMED, executions, one_of
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import to_millis
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.queue.turns import Backlog
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.ports import topics
from oncegate.ports.repositories.queue import Head

c = executions.c

# `attempt` changes no order. It is there so that no other index can give the same order: PostgreSQL
# would sometimes prefer one, and read through the executions of other backlogs.
_READY_INDEX = "runner", "tenant", "placement", "job_id", "seq", "attempt"


def _waits(waits: Sequence[str], table: FromClause = executions) -> ColumnElement[bool]:
    return table.c.waiting_for.in_([sql.constant(each) for each in waits])


def _first_of_each(*columns: ColumnElement[Any], given: int, walked: int) -> Select[Any]:
    """`seq` and *columns* of the first ready execution for each value of a prefix of the index.

    The first *given* columns are arguments, and the next *walked* are stepped through. Each step
    is one seek past all the rows of a value, which is known as a loose index scan.
    """

    def seek(previous: FromClause | None, place: int) -> ColumnElement[Any]:
        row = executions.alias()
        where = [row.c[name] == arg(name) for name in _READY_INDEX[:given]]
        if previous is not None:
            where += [row.c[name] == previous.c[name] for name in _READY_INDEX[given:place]]
            where.append(row.c[_READY_INDEX[place]] > previous.c[_READY_INDEX[place]])
        rows = select(row.c.seq).where(_waits(READY, row), *where)
        return rows.order_by(*row.c[_READY_INDEX[place:]]).limit(1).scalar_subquery()

    found = select(seek(None, given).label("seq")).cte("found", recursive=True)
    previous = executions.alias("previous")
    steps = [seek(previous, place) for place in reversed(range(given, given + walked))]
    following = select(func.coalesce(*steps, null())).where(previous.c.seq == found.c.seq)
    step = select(following.correlate(found).scalar_subquery()).select_from(found)
    found = found.union_all(step.where(found.c.seq.is_not(None)))
    # Subqueries and not joins: with poor statistics, PostgreSQL joins by reading the whole table.
    looked_up = (select(each).where(c.seq == found.c.seq).scalar_subquery() for each in columns)
    return select(found.c.seq, *looked_up).where(found.c.seq.is_not(None))


def _of_job(column: ColumnElement[str]) -> ColumnElement[str]:
    return select(column).where(jobs.c.id == c.job_id).correlate(executions).scalar_subquery()


_ALL_BACKLOGS = Statement(_first_of_each(c.tenant, c.placement, given=1, walked=2))
_TENANT_BACKLOGS = Statement(_first_of_each(c.tenant, c.placement, given=2, walked=1))
_JOB = c.job_id, _of_job(jobs.c.name), _of_job(jobs.c.job_group)
_HEADS = Statement(_first_of_each(c.placement, *_JOB, given=2, walked=2))
_IN_BACKLOG = _waits(READY), *(c[name] == arg(name) for name in _READY_INDEX[:3])
_FIRST = WHOLE.where(*_IN_BACKLOG).order_by(*c[_READY_INDEX[3:]]).limit(1)
_TAKE_NEXT = sql.locked(_FIRST.where(c.job_id > arg("job_id")), executions, skip=True)
_OF_JOB = _FIRST.where(c.job_id == arg("job_id"))
_TAKE_OF = sql.locked(_OF_JOB, executions, skip=True)
_TAKE_LIKE = sql.locked(_OF_JOB.limit(sql.number("limit")), executions, skip=True)

_IS_TIMED = text(one_of("executions.waiting_for", TIMED))
_TIMERS = select(c.id).where(_IS_TIMED, c.due_at.is_not(None)).order_by(c.due_at, c.seq)
_NEXT_DUE = Statement(_TIMERS.with_only_columns(c.due_at).limit(1))
_DUE = WHOLE.where(_IS_TIMED, c.due_at <= arg("now")).order_by(c.due_at, c.seq)
_TAKE_DUE = sql.locked(_DUE.limit(sql.number("limit")), executions, skip=True)
_AHEAD = Statement(
    _TIMERS.where(
        c.due_at > arg("after"),
        c.waiting_since > arg("after"),
        c.waiting_for != sql.constant(Wait.TIME),
    ).limit(sql.number("limit"))
)

_UNSENT = (
    select(c.id)
    .where(
        *_IN_BACKLOG,
        # One that was sent before it became ready was sent for an earlier attempt, and one that
        # was sent in the future was sent under a wrong clock.
        or_(
            c.sent_at.is_(None),
            c.sent_at <= arg("since"),
            c.sent_at > arg("now"),
            (c.sent_at < c.due_at) & (c.due_at <= arg("now")),
        ),
    )
    .order_by(*c[_READY_INDEX[3:]])
    .limit(sql.number("limit"))
)
_ANY_UNSENT, _TAKE_UNSENT = Statement(_UNSENT), sql.locked(_UNSENT, executions, skip=True)
_SET_SENT = sql.updating(executions, "id", "sent_at")

# One statement, or an execution that changes between two of them could be missed by both.
_BUSY = Statement(select(overlaps.any_open([None, Wait.RETRY, Wait.STEPS, *READY])))
_RUNNING = Statement(overlaps.first_open(None))
_TAKE = sql.locked(WHOLE.where(c.id == arg("id")), executions, skip=True)
_MOVE = sql.updating(executions, "id", "placement priority pool sent_at")
_FIRST_QUEUED = Statement(overlaps.first_open(Wait.OVERLAP).with_only_columns(c.id))

_LEASED = select(c.id).where(c.lease_ends_at > 0).order_by(c.lease_ends_at)
_ALL_LEASED = Statement(_LEASED)
_HOLDERS = Statement(_LEASED.with_only_columns(c.holder))
_OVERDUE = Statement(_LEASED.where(c.lease_ends_at <= arg("now")).limit(sql.number("limit")))
_HELD = Statement(_LEASED.add_columns(c.cancelling).where(c.holder == arg("holder")))


class Queue(Repository):
    def backlogs(self, runner: RunnerKind, tenant: str | None = None) -> Sequence[Backlog]:
        statement = _ALL_BACKLOGS if tenant is None else _TENANT_BACKLOGS
        rows = self.db.all(statement, runner=runner.value, tenant=tenant)
        return [Backlog(owner, key, placement_of(key)) for _, owner, key in rows]

    def heads(self, runner: RunnerKind, tenant: str) -> Sequence[Head]:
        rows = self.db.all(_HEADS, runner=runner.value, tenant=tenant)
        return [
            Head(Backlog(tenant, key, placement_of(key)), job_id, name, group, position)
            for position, key, job_id, name, group in rows
        ]

    def take_next(self, backlog: Backlog, after_job: int) -> Execution | None:
        return self.db.one(execution, _TAKE_NEXT, **_values(backlog), job_id=after_job)

    def take_of(self, backlog: Backlog, job_id: int) -> Execution | None:
        return self.db.one(execution, _TAKE_OF, **_values(backlog), job_id=job_id)

    def take_like(self, other: Execution, limit: int) -> Sequence[Execution]:
        backlog = Backlog(other.tenant, placement_text(other.placement), other.placement)
        rows = self.db.all(_TAKE_LIKE, **_values(backlog), job_id=other.job_id, limit=limit)
        return [execution(row) for row in rows]

    def next_due_at(self) -> datetime | None:
        return self.db.one(lambda row: sql.instant(row[0]), _NEXT_DUE)

    def take_due(self, limit: int) -> Sequence[Execution]:
        rows = self.db.all(_TAKE_DUE, now=to_millis(self.db.now), limit=limit)
        return [execution(row) for row in rows]

    def timed_ahead(self, after: datetime, limit: int) -> Sequence[str]:
        return self.db.column(_AHEAD, after=to_millis(after), limit=limit)

    def any_unsent(self, backlog: Backlog, since: datetime) -> bool:
        return bool(self._unsent(_ANY_UNSENT, backlog, since, 1))

    def mark_sent(self, backlog: Backlog, since: datetime, limit: int) -> Sequence[str]:
        ids = self._unsent(_TAKE_UNSENT, backlog, since, limit)
        if ids:
            now = to_millis(self.db.now)
            self.db.run(Statement(executions.update().where(c.id.in_(ids)).values(sent_at=now)))
        return ids

    def mark_unsent(self, execution_id: str) -> None:
        self.db.run(_SET_SENT, id=execution_id, sent_at=None)
        self.db.announce(topics.WORK)

    def busy(self, job_id: int) -> bool:
        return bool(self.db.column(_BUSY, job_id=job_id)[0])

    def first_queued(self, job_id: int) -> str | None:
        return self.db.one(lambda row: str(row[0]), _FIRST_QUEUED, job_id=job_id)

    def is_running(self, job_id: int) -> bool:
        return bool(self.db.all(_RUNNING, job_id=job_id))

    def blocked(self, waiter: Execution, *, paused_too: bool) -> bool:
        in_line = overlaps.ANOTHER_GOES_FIRST[paused_too]
        statement = overlaps.ANOTHER_RUNS if waiter.attempt else in_line
        return bool(self.db.column(statement, **overlaps.values(waiter))[0])

    def overtaken(self, waiter: Execution, *, paused_too: bool) -> bool:
        statement = overlaps.NEWER_STARTED if waiter.attempt else overlaps.NEWER_IN_LINE[paused_too]
        now = to_millis(self.db.now)
        return bool(self.db.column(statement, **overlaps.values(waiter), now=now)[0])

    def take_older(self, newer: Execution, limit: int) -> Sequence[Execution]:
        rows = self.db.all(overlaps.TAKE_OLDER, **overlaps.values(newer), limit=limit)
        return [execution(row) for row in rows]

    def take(self, execution_id: str) -> Execution | None:
        return self.db.one(execution, _TAKE, id=execution_id)

    def move(self, moved: Execution) -> None:
        placement = moved.placement
        limits = {"pool": placement.pool, "priority": placement.priority}
        self.db.run(_MOVE, id=moved.id, placement=placement_text(placement), sent_at=None, **limits)
        self.db.announce(topics.WORK)
        if moved.on_device:
            self._announce_to_devices(moved.tenant, moved.job_name, moved.job_group)
        self.db.announce(*topics.labels(moved.tenant, placement))

    def announce(self, heads: Sequence[Head]) -> None:
        self.db.announce(topics.WORK)
        for head in heads:
            self._announce_to_devices(head.backlog.tenant, head.job_name, head.job_group)
            self.db.announce(*topics.labels(head.backlog.tenant, head.backlog.placement))

    def running_by_holder(self) -> Mapping[str, int]:
        return Counter(self.db.column(_HOLDERS))

    def leased(self) -> Sequence[str]:
        return self.db.column(_ALL_LEASED)

    def overdue(self, limit: int) -> Sequence[str]:
        return self.db.column(_OVERDUE, now=to_millis(self.db.now), limit=limit)

    def held_by(self, holder: str) -> Mapping[str, bool]:
        return {key: bool(cancelling) for key, cancelling in self.db.all(_HELD, holder=holder)}

    def _announce_to_devices(self, tenant: str, job: str, group: str) -> None:
        self.db.announce(topics.device_job(tenant, job), topics.device_group(tenant, group))

    def _unsent(
        self, statement: Statement, backlog: Backlog, since: datetime, limit: int
    ) -> list[str]:
        times = {"now": to_millis(self.db.now), "since": to_millis(since)}
        return self.db.column(statement, **_values(backlog), **times, limit=limit)


def _values(backlog: Backlog) -> dict[str, str]:
    runner = backlog.placement.runner.value
    return {"runner": runner, "tenant": backlog.tenant, "placement": backlog.key}
