"""The search for old executions.

An execution that must outlive its job's retention is marked when the search first meets it. The
marks move it out of the index range that is searched, so it is not read again until it is due.
They say nothing of the retention periods themselves, so a change of those holds at once.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from sqlalchemy import ColumnElement, case, exists, func, literal_column, or_, select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.repositories.executions import HAS_SUCCEEDED
from oncegate.adapters.sql.schema.alerts import deliveries
from oncegate.adapters.sql.schema.columns import short_lived_tables
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import FILLS_SLOT, KEY_TTL, executions
from oncegate.adapters.sql.schema.workers import evidence
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.policy import Policy
from oncegate.domain.runs.idempotency import key_expiry
from oncegate.domain.upkeep.retention import Cutoffs, EndedExecution

c = executions.c


def _in_index(job_id: ColumnElement[int], with_evidence: bool) -> ColumnElement[bool]:
    """One job's range of `ix_executions_retention`, which is in the order of `ended_at`."""
    kind = c.kept_for_evidence == literal_column(str(with_evidence))
    unmarked = c.kept_until.is_(None) & c.parent_id.is_(None)  # A step stays with its workflow.
    return (c.job_id == job_id) & kind & c.ended_at.is_not(None) & unmarked


_OLDEST_PLAIN, _OLDEST_WITH_EVIDENCE = (
    select(func.min(c.ended_at)).where(_in_index(jobs.c.id, with_evidence)).scalar_subquery()
    for with_evidence in (False, True)
)
_HAS_OWN_RETENTION = JsonField(jobs.c.rules, "retention").is_not(None)
_JOBS = Statement(
    select(jobs.c.id, jobs.c.rules, _OLDEST_PLAIN, _OLDEST_WITH_EVIDENCE).where(
        or_(
            number("plain") > _OLDEST_PLAIN,
            number("with_evidence") > _OLDEST_WITH_EVIDENCE,
            _HAS_OWN_RETENTION,
        )
    )
)
_OLD_PLAIN, _OLD_WITH_EVIDENCE = (
    Statement(
        select(c.id)
        .where(_in_index(arg("job_id"), with_evidence), c.ended_at < arg("before"))
        .order_by(c.ended_at)
        .limit(number("limit"))
    )
    for with_evidence in (False, True)
)
_DUE_AGAIN = Statement(
    select(c.id).where(c.kept_until <= arg("now")).order_by(c.kept_until).limit(number("limit"))
)
_LOCK = sql.locked(select(c.id).where(c.id == arg("id")), executions)
_FACTS = Statement(
    select(
        c.ended_at,
        jobs.c.rules,
        KEY_TTL,
        c.run_at,
        exists().where(evidence.c.execution_id == c.id, evidence.c.attempt.is_(None)),
        exists().where(deliveries.c.execution_id == c.id, deliveries.c.due_at.is_not(None)),
        c.job_id,
        case((FILLS_SLOT & HAS_SUCCEEDED, c.scheduled_for)),
    )
    .join_from(executions, jobs)
    .where(c.id == arg("id"))
)
_SET_ASIDE = sql.updating(executions, "id", "kept_until kept_for_evidence")


_PURGE_CREDENTIALS = [sql.purging(table, "digest", "expires_at") for table in short_lived_tables()]


class Retention(Repository):
    def purge_credentials(self, limit: int) -> int:
        before = to_millis(self.db.now)
        return sum(self.db.run(each, before=before, limit=limit) for each in _PURGE_CREDENTIALS)

    def candidates(self, policy: Policy, limit: int) -> Sequence[str]:
        now = self.db.now
        found = self.db.column(_DUE_AGAIN, now=to_millis(now), limit=limit)
        usual = Cutoffs.of(policy, None, now)
        for job_id, rules, oldest_plain, oldest_with_evidence in self.db.all(
            _JOBS, plain=to_millis(usual.plain), with_evidence=to_millis(usual.with_evidence)
        ):
            cutoffs = Cutoffs.of(policy, _retention(rules), now)
            for search, oldest, before in (
                (_OLD_PLAIN, oldest_plain, to_millis(cutoffs.plain)),
                (_OLD_WITH_EVIDENCE, oldest_with_evidence, to_millis(cutoffs.with_evidence)),
            ):
                if (room := limit - len(found)) <= 0:
                    return found
                if oldest is not None and oldest < before:
                    found += self.db.column(search, job_id=job_id, before=before, limit=room)
        return found

    def lock(self, execution_id: str) -> EndedExecution | None:
        # Two statements: one that waited for the lock would not see evidence added meanwhile.
        if not self.db.all(_LOCK, id=execution_id):
            return None
        [(ended_at, rules, key_ttl, run_at, has_evidence, is_pending, job_id, slot)] = self.db.all(
            _FACTS, id=execution_id
        )
        ended = from_millis(ended_at)
        ttl = timedelta(milliseconds=key_ttl) if key_ttl else None
        return EndedExecution(
            ended_at=ended,
            job_retention=_retention(rules),
            key_expires_at=key_expiry(ttl, sql.instant(run_at), ended) if ttl else None,
            has_evidence=bool(has_evidence),
            has_pending_delivery=bool(is_pending),
            job_id=job_id,
            succeeded_slot=sql.instant(slot),
        )

    def set_aside(self, execution_id: str, until: datetime | None, has_evidence: bool) -> None:
        marks = {"kept_until": sql.millis(until), "kept_for_evidence": has_evidence}
        self.db.run(_SET_ASIDE, id=execution_id, **marks)


@lru_cache(1024)
def _retention(rules: str) -> timedelta | None:
    return codec.decode(Rules, rules).retention
