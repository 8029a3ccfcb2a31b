"""The executions that wait for approval."""

from collections.abc import Sequence

from sqlalchemy import select, text

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.executions import WHOLE, execution
from oncegate.adapters.sql.schema.jobs import jobs
from oncegate.adapters.sql.schema.runs import TIMED, executions, one_of
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.runs.executions import Execution, Wait

FEW_TIMERS = 1000

c = executions.c
_TIMERS = Statement(
    select(c.job_id, c.tenant, c.waiting_for)
    .where(text(one_of("executions.waiting_for", TIMED)))
    .order_by(c.due_at, c.seq)
    .limit(sql.number("limit"))
)
_WAITS = c.ended_at.is_(None), c.waiting_for == sql.constant(Wait.APPROVAL)
# Not EXISTS, which PostgreSQL may turn into a scan of every open execution.
_FIRST = select(c.seq).where(c.job_id == jobs.c.id, *_WAITS).limit(1).scalar_subquery()
_JOBS = Statement(select(jobs.c.id).where(jobs.c.tenant == arg("tenant"), _FIRST.is_not(None)))
_WAITING = Statement(
    WHOLE.where(c.job_id == arg("job_id"), *_WAITS).order_by(c.seq).limit(sql.number("limit"))
)


class Approvals(Repository):
    def jobs_waiting(self, tenant: str) -> Sequence[int]:
        """From the index of all timed waits while they are few, or else by a seek per job."""
        timers = self.db.all(_TIMERS, limit=FEW_TIMERS + 1)
        if len(timers) > FEW_TIMERS:
            return sorted(self.db.column(_JOBS, tenant=tenant))
        return sorted({job for job, whose, wait in timers if (whose, wait) == (tenant, "approval")})

    def waiting(self, job_id: int, limit: int) -> Sequence[Execution]:
        return [execution(row) for row in self.db.all(_WAITING, job_id=job_id, limit=limit)]
