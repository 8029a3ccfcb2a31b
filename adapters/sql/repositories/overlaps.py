"""The queries that compare an execution with the others of its job."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, or_, select, true

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.executions import WHOLE
from oncegate.adapters.sql.schema.runs import READY, executions
from oncegate.adapters.sql.statements import Statement, arg, number
from oncegate.domain.instants import to_millis
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.executions import ENDINGS, Execution, Status, Wait

c, _own = executions.c, executions.alias("own")


def _waits(*waits: str) -> ColumnElement[bool]:
    return and_(c.ended_at.is_(None), c.waiting_for.in_(list(map(sql.constant, waits))))


def first_open(wait: str | None, *where: ColumnElement[bool]) -> Select[Any]:
    """Select `seq` of the job's oldest execution with this wait. None means one that runs."""
    rows = select(c.seq).where(c.job_id == arg("job_id"), c.ended_at.is_(None), *where)
    if wait is None:
        rows = rows.where(c.waiting_for.is_(None)).order_by(c.waiting_for)
    else:
        rows = sql.pinned(rows, c.waiting_for, sql.constant(wait))
    return rows.order_by(c.seq).limit(1)


def any_open(waits: Iterable[str | None], *where: ColumnElement[bool]) -> ColumnElement[bool]:
    return or_(*(first_open(each, *where).scalar_subquery().is_not(None) for each in waits))


def _any(*kinds: ColumnElement[bool]) -> Statement:
    """One statement, or an execution that changes between two of them could be missed by both."""
    return Statement(select(or_(*(select(c.seq).where(*_OTHERS, each).exists() for each in kinds))))


_SEQ = select(_own.c.seq).where(_own.c.id == arg("id")).scalar_subquery()
# A fan-out stands for its items, which are neither older nor newer than anything.
_OTHERS = c.job_id == arg("job_id"), c.id != arg("id"), c.item.is_(None)
_IN_LINE = Wait.OVERLAP, *READY
_NO_STEP = sql.unindexed(c.parent_id).is_(None)
_RUNS = and_(c.ended_at.is_(None), c.waiting_for.is_(None))

_OLDER_IN_LINE = or_(*(first_open(each).scalar_subquery() < _SEQ for each in _IN_LINE))
ANOTHER_RUNS = Statement(select(any_open([None, Wait.STEPS], c.id != arg("id"))))
_GOES_FIRST = any_open([None, Wait.STEPS, Wait.RETRY], c.id != arg("id")) | _OLDER_IN_LINE
# A step is left out, because a pause of its workflow may still hold it.
_OLDER_PAUSED = first_open(Wait.PAUSE, _NO_STEP).scalar_subquery() < _SEQ
ANOTHER_GOES_FIRST = {
    False: Statement(select(_GOES_FIRST)),
    True: Statement(select(_GOES_FIRST | _OLDER_PAUSED)),
}
"""By whether the executions that still wait for a pause are in line."""

# Two executions that were not delayed are compared by `seq` alone, which no clock can disturb.
_ACCEPTED_LATER = and_(c.seq > _SEQ, c.triggered_at >= number("delayed_until"))
_DELAYED_LATER = and_(
    c.run_at >= number("time"),
    c.run_at > c.triggered_at,
    or_(c.run_at > number("time"), c.seq > _SEQ),
)
_NO_BACKFILL = c.cause.is_distinct_from(sql.constant(Cause.BACKFILL))
_RAN = [sql.constant(each) for each in ENDINGS if each is not Status.SKIPPED]


def _any_newer(counts: ColumnElement[bool]) -> Statement:
    states = _RUNS, _waits(Wait.STEPS, Wait.RETRY, Wait.PAUSE, *_IN_LINE)
    ended = and_(c.ended_at.is_not(None), c.status.in_(_RAN))
    newer = [each & _ACCEPTED_LATER for each in (*states, ended)]
    newer.append(_DELAYED_LATER & (c.run_at <= number("now")))
    return _any(*(and_(each, counts, _NO_BACKFILL) for each in newer))


NEWER_STARTED = _any_newer(c.attempt > 0)
NEWER_IN_LINE = {
    False: _any_newer(or_(c.attempt > 0, _waits(*_IN_LINE))),
    True: _any_newer(or_(c.attempt > 0, _waits(*_IN_LINE), _waits(Wait.PAUSE) & _NO_STEP)),
}
TAKE_OLDER = sql.locked(
    WHOLE.where(*_OTHERS, _waits(Wait.APPROVAL, Wait.TIME, Wait.PAUSE, *_IN_LINE), c.attempt == 0)
    .where(_NO_BACKFILL, or_(_ACCEPTED_LATER, _DELAYED_LATER).is_not(true()))
    .limit(number("limit")),
    executions,
    skip=True,
)


def values(execution: Execution) -> dict[str, object]:
    """What these statements need to know of the execution that they compare the others with."""
    accepted = to_millis(execution.triggered_at)
    time = max(accepted, sql.millis(execution.run_at) or accepted)
    own = {"id": execution.id, "job_id": execution.job_id}
    return {**own, "time": time, "delayed_until": time if time > accepted else 0}
