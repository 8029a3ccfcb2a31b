"""The executions that have not ended."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from oncegate.domain.access import Grant
from oncegate.domain.executions import Execution


class Queue(Protocol):
    """The executions that have not ended."""

    def next_due_at(self, lanes: frozenset[str], /) -> datetime | None: ...
    def take_due(self, lanes: frozenset[str], limit: int, /) -> Sequence[Execution]:
        """Oldest first."""

    def unsent_lanes(self, since: datetime, /) -> Sequence[str]:
        """The workers' lanes with an execution that is due, and that has not been sent *since*."""

    def mark_sent(self, lane: str, since: datetime, limit: int, /) -> Sequence[str]:
        """Take the oldest of those, and note that they are sent now."""

    def any_for_device(self, tenant: str, grant: Grant, /) -> bool: ...
    def take_for_device(self, tenant: str, grant: Grant, /) -> Execution | None: ...
    def busy(self, job_id: int, /) -> bool:
        """Whether one of the job's executions runs, or waits for anything but its turn."""

    def first_queued(self, job_id: int, /) -> str | None: ...
    def overdue(self, limit: int, /) -> Sequence[str]:
        """Those whose lease has run out."""

    def held_by(self, holder: str, /) -> Mapping[str, bool]:
        """What *holder* runs, and whether each is being cancelled."""
