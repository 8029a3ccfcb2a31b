"""What has become of the slots of a schedule."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import case, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.executions import HAS_SUCCEEDED
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.jobs import forgotten_slots
from oncegate.adapters.sql.schema.runs import FILLS_SLOT, executions
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.forgotten_slots import Forgotten
from oncegate.ports.repositories.jobs import SlotRun

c, f = executions.c, forgotten_slots.c
# The order leads both planners to the index of slots, and not through all of the job's executions.
_RUNS = Statement(
    select(c.scheduled_for, c.id, c.status, HAS_SUCCEEDED)
    .where(c.job_id == arg("job_id"), c.scheduled_for.between(arg("first"), arg("last")))
    .where(FILLS_SLOT)
    .order_by(c.scheduled_for)
)
_FORGOTTEN = Statement(
    select(forgotten_slots).where((f.job_id == arg("job_id")) | f.job_id.is_(None))
)
_FORGET = sql.inserting(forgotten_slots)
_FIRST, _LAST = arg("first_slot"), arg("last_slot")
_WIDEN = Statement(
    forgotten_slots.update()
    .where(f.job_id == arg("job_id"), f.cause == arg("cause"))
    .values(
        first_slot=case((f.first_slot > _FIRST, _FIRST), else_=f.first_slot),
        last_slot=case((f.last_slot < _LAST, _LAST), else_=f.last_slot),
    )
)


_period = reader(Forgotten, forgotten_slots, first="first_slot", last="last_slot")
_row = writer(Forgotten, forgotten_slots, first="first_slot", last="last_slot")


class Backfills(Repository):
    def runs(self, job_id: int, first: datetime, last: datetime) -> Sequence[SlotRun]:
        rows = self.db.all(_RUNS, job_id=job_id, first=to_millis(first), last=to_millis(last))
        return [
            SlotRun(from_millis(slot), key, bool(succeeded))
            for slot, key, status, succeeded in rows
            if succeeded or not Status[status].final
        ]

    def forgotten(self, job_id: int) -> Sequence[Forgotten]:
        return list(map(_period, self.db.all(_FORGOTTEN, job_id=job_id)))

    def forget(self, job_id: int | None, period: Forgotten) -> None:
        self.db.run(_FORGET, job_id=job_id, **_row(period))

    def widen_forgotten(self, job_id: int, period: Forgotten) -> None:
        if not self.db.run(_WIDEN, job_id=job_id, **_row(period)):
            self.forget(job_id, period)
