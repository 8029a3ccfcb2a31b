"""Which slots of a schedule have run, and the periods for which that is no longer known."""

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
        """Record a period of lost history for one job or, with None, for all present and future
        jobs.
        """

    def widen_forgotten(self, job_id: int, period: Forgotten, /) -> None:
        """Extend the job's period with the same cause to cover *period*, or add *period* if it has
        none.
        """
