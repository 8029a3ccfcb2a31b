"""The workers that share a database, as each last described itself."""

from datetime import datetime, timedelta
from enum import StrEnum

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.values import Frozen

CONCURRENCY, DRAIN = 8, timedelta(seconds=30)
"""The defaults of the settings of the same names."""
REPORT_EVERY = timedelta(seconds=10)
SILENT_AFTER = 3 * REPORT_EVERY
ENROLLED_SILENT_AFTER = timedelta(seconds=75)
"""An idle enrolled worker reports only with each watch, which the gate holds for 25 seconds."""


class WorkerRecord(Frozen):
    claimant: Claimant
    version: str
    concurrency: int
    """Zero for an enrolled worker that has left. Its record stays, to show its last contact."""
    started_at: datetime
    seen_at: datetime

    def alive(self, now: datetime) -> bool:
        silence = ENROLLED_SILENT_AFTER if self.claimant.enrolled else SILENT_AFTER
        return self.concurrency > 0 and now - self.seen_at < silence


class WorkerState(StrEnum):
    ONLINE = "ONLINE"
    AWAY = "AWAY"
    NEW = "NEW"
    """It is enrolled, and has never connected."""
    DISABLED = "DISABLED"


def state_of(record: WorkerRecord | None, now: datetime) -> WorkerState:
    if record is None:
        return WorkerState.NEW
    return WorkerState.ONLINE if record.alive(now) else WorkerState.AWAY
