"""Totals by job and status. None of them reads an execution that has ended."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import case, func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.executions import executions, totals
from oncegate.adapters.sql.schema.jobs import jobs, troubles
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.alerts.failing_jobs import is_bad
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
    )
)
_TROUBLED = sql.inserting(troubles)
_WORSE = Statement(
    troubles.update()
    .where(troubles.c.job_id == arg("job_id"))
    .values(
        status=arg("status"),
        execution_id=arg("execution_id"),
        executions=troubles.c.executions + 1,
        time=arg("time"),
    )
)
_RECOVERED = Statement(troubles.delete().where(troubles.c.job_id == arg("job_id")))
_ENDED = Statement(select(totals).join(jobs).where(jobs.c.tenant == arg("tenant")))
_SINCE = case((e.status == _RUNS, e.started_at), else_=func.coalesce(e.due_at, e.triggered_at))
_IN_THE_QUEUE = func.coalesce(e.waiting_for, "").not_in(
    [Wait.APPROVAL.value, Wait.TIME.value, Wait.STEPS.value]
)
_PENDING = Statement(
    select(e.job_id, e.status, func.count(), func.min(_SINCE))
    .where(e.tenant == arg("tenant"), e.status.in_([_WAITS, _RUNS]), _IN_THE_QUEUE)
    .group_by(e.status, e.job_id)
)


class Totals(Repository):
    def add(self, *ended: Execution) -> None:
        self._note_troubles(ended)
        durations = defaultdict(list)
        for each in ended:  # The clock may have been set back.
            durations[each.job_id, each.status].append(max(each.duration or 0, 0))
        for (job_id, status), millis in durations.items():
            row = {
                "job_id": job_id,
                "status": status.value,
                "executions": len(millis),
                "duration": sum(millis),
                "last_ended_at": to_millis(self.db.now),
            }
            if not self.db.run(_ANOTHER, **row):
                self.db.run(_FIRST, **row)

    def _note_troubles(self, ended: Sequence[Execution]) -> None:
        sound: set[int] = set()  # the jobs that are known to have no row
        for each in ended:
            if is_bad(each):
                row = {"job_id": each.job_id, "status": each.status.value, "execution_id": each.id}
                if not self.db.run(_WORSE, **row, time=to_millis(self.db.now)):
                    first = {"tenant": each.tenant, "executions": 1, "time": to_millis(self.db.now)}
                    self.db.run(_TROUBLED, **row, **first)
                sound.discard(each.job_id)
            elif each.status is Status.SUCCESS and each.job_id not in sound:
                self.db.run(_RECOVERED, job_id=each.job_id)
                sound.add(each.job_id)

    def ended(self, tenant: str) -> Sequence[Ended]:
        return [
            Ended(job_id, Status[status], count, duration, from_millis(last))
            for job_id, status, count, duration, last in self.db.all(_ENDED, tenant=tenant)
        ]

    def pending(self, tenant: str) -> Sequence[Pending]:
        return [
            Pending(job_id, Status[status], count, from_millis(since))
            for job_id, status, count, since in self.db.all(_PENDING, tenant=tenant)
        ]
