"""The lasting states that have been noticed, and the searches that find new ones."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache, partial

from sqlalchemy import ColumnElement, Text, and_, case, exists, or_, select, tuple_

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.access import tokens
from oncegate.adapters.sql.schema.alerts import conditions
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.jobs.rules import Rules
from oncegate.ports.repositories.alerts import Expectation

c, e, j, t = conditions.c, executions.c, jobs.c, tokens.c
_LIMIT = sql.number("limit")
_rules = lru_cache(1024)(partial(codec.decode, Rules))


def _sets(rule: str) -> ColumnElement[bool]:
    """Whether a job's rules give a value for *rule*."""
    return JsonField(j.rules, rule).is_not(None)


_KEY = c.kind == arg("kind"), c.subject == arg("subject")
_GET = Statement(select(conditions).where(*_KEY))
_LOCK = sql.locked(select(conditions).where(*_KEY), conditions)
_ADD = sql.inserting(conditions)
_SAVE = sql.updating(conditions, "kind subject", "since occurrences announced_at expires_at")
_REMOVE = Statement(conditions.delete().where(*_KEY))
_FLAPPING = c.kind == sql.constant(ConditionKind.FLAPPING)
_STEADY = Statement(select(c.subject).where(_FLAPPING, c.expires_at <= arg("now")).limit(_LIMIT))
_EXPIRED = and_(c.expires_at <= arg("now"), ~_FLAPPING)
_PURGE = Statement(
    conditions.delete().where(
        tuple_(c.kind, c.subject).in_(select(c.kind, c.subject).where(_EXPIRED).limit(_LIMIT)),
        _EXPIRED,  # checked again on a row that another transaction has renewed meanwhile
    )
)

_EXPECTS = and_(j.enabled, ~j.pruned, _sets("expect_success_within"))
_AWAITING = and_(
    c.kind == sql.constant(ConditionKind.AWAITING_SUCCESS), c.subject == j.id.cast(Text)
)
_EXPECTATIONS = Statement(
    select(j.id, case((_EXPECTS, j.rules)), conditions)
    .outerjoin_from(jobs, conditions, _AWAITING)
    .where(j.id > arg("after"), or_(_EXPECTS, c.kind.is_not(None)))
    .order_by(j.id)
    .limit(_LIMIT)
)
_WATCHED = (
    select(e.id, e.started_at, j.rules).join_from(executions, jobs).where(_sets("warn_after"))
)
_RUNNING = Statement(
    _WATCHED.where(e.lease_ends_at > 0).union_all(
        _WATCHED.where(e.waiting_for == sql.constant("steps"))
    )
)
_EXPIRING = Statement(
    select(t.key_id)
    .where(
        t.revoked_at.is_(None),
        t.successor.is_(None),
        t.expires_at > arg("now"),
        t.expires_at <= arg("until"),
        t.expires_at - t.created_at > sql.number("within"),
        ~exists().where(c.kind == sql.constant(ConditionKind.EXPIRING), c.subject == t.key_id),
    )
    .order_by(t.expires_at, t.key_id)
    .limit(_LIMIT)
)

_condition, _row = reader(Condition, conditions), writer(Condition, conditions)


class Conditions(Repository):
    def get(self, kind: ConditionKind, subject: str) -> Condition | None:
        return self.db.one(_condition, _GET, kind=kind.value, subject=subject)

    def lock(self, kind: ConditionKind, subject: str) -> Condition | None:
        return self.db.one(_condition, _LOCK, kind=kind.value, subject=subject)

    def add(self, condition: Condition) -> None:
        self.db.run(_ADD, **_row(condition))

    def save(self, condition: Condition) -> None:
        self.db.run(_SAVE, **_row(condition))

    def remove(self, condition: Condition) -> None:
        self.db.run(_REMOVE, **_row(condition))

    def purge(self, limit: int) -> int:
        return self.db.run(_PURGE, now=to_millis(self.db.now), limit=limit)

    def steady_jobs(self, limit: int) -> Sequence[int]:
        return list(map(int, self.db.column(_STEADY, now=to_millis(self.db.now), limit=limit)))

    def expectations(self, after_job_id: int, limit: int) -> Sequence[Expectation]:
        rows = self.db.all(_EXPECTATIONS, after=after_job_id, limit=limit)
        return [
            Expectation(
                job_id,
                _rules(rules).expect_success_within if rules else None,
                _condition(awaiting) if any(awaiting) else None,
            )
            for job_id, rules, *awaiting in rows
        ]

    def watched(self) -> Sequence[tuple[str, datetime, timedelta]]:
        return [
            (execution_id, from_millis(started_at), limit)
            for execution_id, started_at, rules in self.db.all(_RUNNING)
            if (limit := _rules(rules).warn_after)
        ]

    def expiring_tokens(self, within: timedelta, limit: int) -> Sequence[str]:
        now, until = to_millis(self.db.now), to_millis(self.db.now + within)
        return self.db.column(_EXPIRING, now=now, until=until, within=until - now, limit=limit)
