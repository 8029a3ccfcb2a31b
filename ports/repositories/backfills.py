"""What has become of the slots of a schedule."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.runs.forgotten_slots import Forgotten
from oncegate.domain.values import Frozen


class SlotRun(Frozen):
    slot: datetime
    execution_id: str
    succeeded: bool


class Backfills(Protocol):
    def runs(self, job_id: int, first: datetime, last: datetime, /) -> Sequence[SlotRun]:
        """The executions for the job's own slots that have succeeded or have not ended."""

    def forgotten(self, job_id: int, /) -> Sequence[Forgotten]: ...
    def forget(self, job_id: int | None, period: Forgotten, /) -> None:
        """Add a period for one job, or with None for every job, even one that is defined later."""

    def widen_forgotten(self, job_id: int, period: Forgotten, /) -> None:
        """Make the job's period of the same cause cover this one too, or else add this one."""
