"""Noticing that the wall clock has been stepped, by comparing it with a monotonic one."""

from dataclasses import dataclass
from datetime import datetime, timedelta

TOLERANCE = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Reading:
    """The store's time, and the monotonic seconds at which it was asked for and received."""

    wall: datetime
    asked: float
    received: float

    def step_since(self, earlier: "Reading") -> timedelta | None:
        """How far the wall clock has jumped, beyond what a slow answer could explain."""
        passed = self.wall - earlier.wall
        least = timedelta(seconds=self.asked - earlier.received)
        most = timedelta(seconds=self.received - earlier.asked)
        step = passed - min(max(passed, least), most)
        return step if abs(step) > TOLERANCE else None
