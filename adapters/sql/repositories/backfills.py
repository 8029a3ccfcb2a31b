"""What has become of the slots of a schedule."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.causes import Cause
from oncegate.domain.executions import Status
from oncegate.domain.instants import from_millis, to_millis
from oncegate.ports.repositories.backfills import SlotRun

c = executions.c
# The order leads both planners to the index of slots, and not through all of the job's executions.
_RUNS = Statement(
    select(c.scheduled_for, c.id, c.status, c.cause)
    .where(c.job_id == arg("job_id"), c.scheduled_for.between(arg("first"), arg("last")))
    .order_by(c.scheduled_for)
)
_OWN = Cause.SCHEDULE, Cause.BACKFILL
"""A step carries the slot of its workflow, which is not a slot of the step's job."""


class Backfills(Repository):
    def runs(self, job_id: int, first: datetime, last: datetime) -> Sequence[SlotRun]:
        rows = self.db.all(_RUNS, job_id=job_id, first=to_millis(first), last=to_millis(last))
        return [
            SlotRun(from_millis(slot), key, status == Status.SUCCESS)
            for slot, key, status, cause in rows
            if cause in _OWN and (status == Status.SUCCESS or not Status[status].final)
        ]
