"""What the gate remembers so that it reports a lasting state once, whichever node sees it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

QUIET = timedelta(hours=1)
"""The least time between two alerts about a job whose trouble goes on."""
FLAPS = 5
"""A job flaps from this many changes between failing and succeeding, its first failure included."""
STEADY = timedelta(minutes=30)
"""The time without such a change after which the changes are forgotten."""


class ConditionKind(StrEnum):
    # The subject of these is a job's id.
    FAILING = "failing"
    MISSING = "missing"
    SLOW = "slow"
    FLAPPING = "flapping"
    AWAITING_SUCCESS = "awaiting_success"
    UNSERVED = "unserved"
    # The subject of these is a receiver's key.
    GONE = "gone"
    UNDELIVERED = "undelivered"
    UNREACHABLE = "unreachable"
    """The latest try to send it an alert failed."""
    # The subject of this is a job's id, its trouble's kind, and a receiver's revision and position.
    TOLD = "told"
    """The receiver was alerted of the trouble within the last `QUIET`."""
    # The subject of this is a destination's lane.
    PACED = "paced"
    """The lane sends no alert until this expires. It counts the messages of the present storm."""
    # The subjects of these are an execution's id, a token's key id and a machine's name.
    OVERRUNNING = "overrunning"
    EXPIRING = "expiring"
    LOW_DISK = "low_disk"
    # The subject of this is a hook's id, a space and the number of its secret.
    UNUSED_SECRET = "unused_secret"


@dataclass(frozen=True, slots=True)
class Condition:
    kind: ConditionKind
    subject: str
    since: datetime
    occurrences: int = 0
    announced_at: datetime | None = None
    expires_at: datetime | None = None
    """When it is forgotten, unless it is seen again. None if it lasts until it is removed."""

    def again(self) -> Self:
        return replace(self, occurrences=self.occurrences + 1)

    def announced(self, now: datetime) -> Self:
        return replace(self, announced_at=now)

    def quiet(self, now: datetime) -> bool:
        """Whether it is too soon for another alert. A clock that was set back ends the quiet."""
        return self.announced_at is not None and abs(now - self.announced_at) < QUIET

    def flaps(self) -> bool:
        return self.kind is ConditionKind.FLAPPING and self.occurrences >= FLAPS

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now
