"""One job's executions that wait."""

from collections.abc import Collection, Sequence

from sqlalchemy import func, select

from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.executions import Wait
from oncegate.ports.repositories.waiting_runs import WaitingRun

c = executions.c
_OPEN = c.job_id == arg("job_id"), c.ended_at.is_(None)
_COUNTS = Statement(select(c.waiting_for, func.count()).where(*_OPEN).group_by(c.waiting_for))
_NEWEST = Statement(
    select(c.id, c.seq)
    .where(*_OPEN, c.waiting_for == arg("wait"), c.seq < number("before"))
    .order_by(c.seq.desc())
    .limit(number("limit"))
)
_END = 2**63 - 1


class WaitingRuns(Repository):
    def count(self, job_id: int, waits: Collection[Wait]) -> int:
        return sum(count for wait, count in self.db.all(_COUNTS, job_id=job_id) if wait in waits)

    def newest(
        self, job_id: int, wait: Wait, before: int | None, limit: int
    ) -> Sequence[WaitingRun]:
        line = {"job_id": job_id, "wait": wait.value, "before": before or _END}
        rows = self.db.all(_NEWEST, **line, limit=limit)
        return [WaitingRun(key, job_id, position) for key, position in rows]
