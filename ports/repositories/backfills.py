"""What has become of the slots of a schedule."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True, slots=True)
class SlotRun:
    slot: datetime
    execution_id: str
    succeeded: bool


class Backfills(Protocol):
    def runs(self, job_id: int, first: datetime, last: datetime, /) -> Sequence[SlotRun]:
        """The executions for the job's own slots that have succeeded or have not ended."""
