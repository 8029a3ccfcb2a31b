"""Ongoing states, such as "this job is failing", stored so that each is alerted only once."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.values import Frozen, replace

QUIET = timedelta(hours=1)
"""The minimum time between two alerts about the same ongoing problem of a job."""
FLAPS = 5
"""The number of changes between failure and success at which a job counts as flapping."""
STEADY = timedelta(minutes=30)
"""A job's flap count is reset once it has gone this long without changing state."""


class ConditionKind(StrEnum):
    # For these kinds, `Condition.subject` is a job's id.
    FAILING = "failing"
    MISSING = "missing"
    SLOW = "slow"
    FLAPPING = "flapping"
    AWAITING_SUCCESS = "awaiting_success"
    UNSERVED = "unserved"
    # For these kinds, the subject is a receiver's key.
    GONE = "gone"
    UNDELIVERED = "undelivered"
    UNREACHABLE = "unreachable"
    """The last attempt to send an alert to this receiver failed."""
    # For this kind, the subject is a job's id, the kind of problem, a revision and a position.
    TOLD = "told"
    """The receiver was alerted to the problem within the last `QUIET`."""
    # For this kind, the subject is a destination's lane.
    PACED = "paced"
    """The lane sends no alert until this expires. `occurrences` counts the burst's messages."""
    # For these kinds, the subjects are an execution's id, a token's key id and a machine's name.
    OVERRUNNING = "overrunning"
    EXPIRING = "expiring"
    LOW_DISK = "low_disk"
    # For this kind, the subject is a hook's id, a space and its secret's generation.
    UNUSED_SECRET = "unused_secret"
    # For this kind, the subject is a worker's device id, a space and the time of its last contact.
    WORKER_AWAY = "worker_away"


class Condition(Frozen):
    kind: ConditionKind
    subject: str
    since: datetime
    occurrences: int = 0
    announced_at: datetime | None = None
    expires_at: datetime | None = None
    """When the condition expires unless it recurs. None if it lasts until it is removed."""

    def again(self) -> Self:
        return replace(self, occurrences=self.occurrences + 1)

    def announced(self, now: datetime) -> Self:
        return replace(self, announced_at=now)

    def quiet(self, now: datetime) -> bool:
        """Whether the last alert was within `QUIET` of *now*, in either direction."""
        return self.announced_at is not None and abs(now - self.announced_at) < QUIET

    def flaps(self) -> bool:
        return self.kind is ConditionKind.FLAPPING and self.occurrences >= FLAPS

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now
