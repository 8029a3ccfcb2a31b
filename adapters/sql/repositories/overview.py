"""What the overview reads. Each search follows an index of what is wrong, or of what is next."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import BigInteger, ColumnElement, Text, case, exists, literal_column, null, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.deliveries import error_with_code
from oncegate.adapters.sql.repositories.jobs import LISTED, covered_by
from oncegate.adapters.sql.rows import reader
from oncegate.adapters.sql.schema.access import tokens
from oncegate.adapters.sql.schema.alerts import conditions, deliveries
from oncegate.adapters.sql.schema.hooks import hooks
from oncegate.adapters.sql.schema.jobs import jobs, revisions, troubles
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.access.grants import Grant
from oncegate.domain.alerts.conditions import ConditionKind
from oncegate.domain.alerts.deliveries import key_of
from oncegate.domain.alerts.failing_jobs import FailingJob
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.runs.executions import Status, Wait
from oncegate.ports.repositories.upkeep import FailedDelivery

j, t, c, d, e = jobs.c, troubles.c, conditions.c, deliveries.c, executions.c


_FAILING = select(troubles, j.name).join_from(troubles, jobs)
_failing_job = reader(FailingJob, _FAILING, job_name="name", count="executions")
_DELAYED = Statement(
    select(e.due_at)
    .where(e.job_id == arg("job_id"), e.ended_at.is_(None), e.waiting_for == arg("wait"))
    .order_by(e.seq)
    .limit(sql.number("limit"))
)


class OverviewSearches(Repository):
    def failing_jobs(
        self, tenant: str, grant: Grant | None, limit: int, *, missed: bool | None = None
    ) -> Sequence[FailingJob]:
        rows = _FAILING.where(t.tenant == tenant, j.enabled, LISTED, *_visible(tenant, grant))
        rows = rows.order_by(t.time.desc())
        if missed is not None:
            skipped = t.status == Status.SKIPPED.name
            rows = rows.where(skipped if missed else ~skipped)
        return list(map(_failing_job, self.db.all(Statement(rows.limit(limit)))))

    def overdue(
        self, tenant: str, grant: Grant | None, limit: int
    ) -> Sequence[tuple[str, datetime]]:
        awaiting = c.kind == sql.constant(ConditionKind.AWAITING_SUCCESS)
        job_id = case((awaiting, c.subject.cast(BigInteger)))  # Other kinds' are not numbers.
        rows = (
            select(j.name, c.since)
            .join_from(conditions, jobs, j.id == job_id)
            .where(awaiting, c.announced_at > literal_column("0"))
            .where(*_visible(tenant, grant))
            .order_by(c.announced_at.desc())
        )
        found = self.db.all(Statement(rows.limit(limit)))
        return [(name, from_millis(since)) for name, since in found]

    def failed_deliveries(
        self, tenant: str | None, grant: Grant | None, since: datetime, limit: int
    ) -> Sequence[FailedDelivery]:
        where = d["execution_id", "revision", "webhook", "receiver", "origin"]
        columns = *where, d.error, d.tries, d.updated_at
        if tenant is None:
            rows = select(null(), *columns).where(d.revision.is_(None))
        else:
            rows = select(j.name, *columns).select_from(deliveries.join(revisions).join(jobs))
            rows = rows.where(*_visible(tenant, grant))
        rows = rows.where(d.error.is_not(None), d.updated_at >= to_millis(since))
        found = self.db.all(Statement(rows.order_by(d.updated_at.desc()).limit(limit)))
        return [
            FailedDelivery(
                name,
                execution,
                revision,
                position,
                key_of(lane),
                origin,
                error_with_code(error, tried),
                from_millis(at),
            )
            for name, execution, revision, position, lane, origin, error, tried, at in found
        ]

    def expiring_tokens(self, tenant: str, until: datetime, limit: int) -> Sequence[str]:
        k = tokens.c
        rows = select(k.key_id).where(
            k.tenant == tenant,
            k.revoked_at.is_(None),
            k.successor.is_(None),
            k.expires_at > to_millis(self.db.now),
            k.expires_at <= to_millis(until),
        )
        return self.db.column(Statement(rows.order_by(k.expires_at).limit(limit)))

    def expiring_secrets(self, tenant: str, until: datetime, limit: int) -> Sequence[str]:
        h = hooks.c
        unused = exists().where(
            c.kind == sql.constant(ConditionKind.UNUSED_SECRET),
            c.subject == h.id + " " + h.generation.cast(Text),
        )
        rows = select(h.id).where(
            h.tenant == tenant,
            h.overlap_ends_at > to_millis(self.db.now),
            h.overlap_ends_at <= to_millis(until),
            unused,
        )
        return self.db.column(Statement(rows.order_by(h.overlap_ends_at).limit(limit)))

    def delayed(self, job_id: int, limit: int) -> Sequence[datetime]:
        due = self.db.column(_DELAYED, job_id=job_id, wait=str(Wait.TIME), limit=limit)
        return list(map(from_millis, due))

    def next_to_fire(self, tenant: str, grant: Grant | None, limit: int) -> Sequence[int]:
        rows = select(j.id).where(j.next_fire_at.is_not(None), *_visible(tenant, grant))
        return self.db.column(Statement(rows.order_by(j.next_fire_at).limit(limit)))


def _visible(tenant: str, grant: Grant | None) -> list[ColumnElement[bool]]:
    """Written so that no database begins with the list of all of the tenant's jobs."""
    granted = [] if grant is None else [covered_by(grant)]
    return [sql.unindexed(j.tenant) == tenant, ~j.pruned, *granted]
