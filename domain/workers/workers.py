"""The workers that share a database, as each last described itself."""

from datetime import datetime, timedelta

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.values import Frozen

REPORT_EVERY = timedelta(seconds=10)
SILENT_AFTER = 3 * REPORT_EVERY


class WorkerRecord(Frozen):
    claimant: Claimant
    version: str
    concurrency: int
    started_at: datetime
    seen_at: datetime

    def alive(self, now: datetime) -> bool:
        return now - self.seen_at < SILENT_AFTER
