"""Totals by job and status. None of them reads an execution that has ended."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import case, func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader
from oncegate.adapters.sql.schema.jobs import jobs, troubles
from oncegate.adapters.sql.schema.runs import executions, totals
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.runs.executions import Execution, Status, Wait
from oncegate.domain.runs.totals import Ended, Pending

c, e = totals.c, executions.c
_WAITS, _RUNS = sql.constant(Status.ACCEPTED), sql.constant(Status.RUNNING)

_FIRST = sql.inserting(totals)
_ANOTHER = Statement(
    totals.update()
    .where(c.job_id == arg("job_id"), c.status == arg("status"))
    .values(
        executions=c.executions + arg("executions"),
        duration=c.duration + arg("duration"),
        last_ended_at=arg("last_ended_at"),
        cpu_time=c.cpu_time + arg("cpu_time"),
        peak_memory=func.coalesce(sql.number("peak_memory"), c.peak_memory),
    )
)
_FIRST_FAILURE = sql.inserting(troubles)
_ANOTHER_FAILURE = Statement(
    troubles.update()
    .where(troubles.c.job_id == arg("job_id"))
    .values(
        status=arg("status"),
        execution_id=arg("execution_id"),
        executions=troubles.c.executions + 1,
        time=arg("time"),
    )
)
_CLEAR_FAILURES = Statement(troubles.delete().where(troubles.c.job_id == arg("job_id")))
_ENDED = Statement(select(totals).join(jobs).where(jobs.c.tenant == arg("tenant")))
_SINCE = case((e.status == _RUNS, e.started_at), else_=func.coalesce(e.due_at, e.triggered_at))
_IN_THE_QUEUE = func.coalesce(e.waiting_for, "").not_in(
    [Wait.APPROVAL.value, Wait.TIME.value, Wait.PAUSE.value, Wait.STEPS.value]
)
_PENDING = Statement(
    select(e.job_id, e.status, func.count(), func.min(_SINCE))
    .where(e.tenant == arg("tenant"), e.status.in_([_WAITS, _RUNS]), _IN_THE_QUEUE)
    .group_by(e.status, e.job_id)
)


_ended = reader(Ended, totals, count="executions")


class Totals(Repository):
    def add(self, *ended: Execution) -> None:
        groups = defaultdict(list)
        for each in ended:
            groups[each.job_id, each.status].append(each)
        for (job_id, status), group in groups.items():
            used = [event.resources for each in group for event in each.events if event.resources]
            peaks = [each.peak_memory for each in used if each.peak_memory]
            row = {
                "job_id": job_id,
                "status": status.value,
                "executions": len(group),
                # The clock may have been set back.
                "duration": sum(max(each.duration or 0, 0) for each in group),
                "cpu_time": sum(each.cpu_time for each in used),
                "peak_memory": peaks[-1] if peaks else None,
                "last_ended_at": to_millis(self.db.now),
            }
            if not self.db.run(_ANOTHER, **row):
                self.db.run(_FIRST, **row)

    def add_failure(self, ended: Execution) -> None:
        now = to_millis(self.db.now)
        row = {"job_id": ended.job_id, "status": ended.status.value, "execution_id": ended.id}
        if not self.db.run(_ANOTHER_FAILURE, **row, time=now):
            self.db.run(_FIRST_FAILURE, **row, time=now, tenant=ended.tenant, executions=1)

    def clear_failures(self, job_id: int) -> None:
        self.db.run(_CLEAR_FAILURES, job_id=job_id)

    def ended(self, tenant: str) -> Sequence[Ended]:
        return list(map(_ended, self.db.all(_ENDED, tenant=tenant)))

    def pending(self, tenant: str) -> Sequence[Pending]:
        return [
            Pending(job_id, Status[status], count, from_millis(since))
            for job_id, status, count, since in self.db.all(_PENDING, tenant=tenant)
        ]
