"""Noticing that the wall clock has been stepped, by comparing it with a monotonic one."""

from datetime import datetime, timedelta

from oncegate.domain.values import Frozen

TOLERANCE = timedelta(seconds=1)


class Reading(Frozen):
    """The database's time, with the monotonic times just before and after it was queried."""

    wall: datetime
    asked: float
    received: float

    def step_since(self, earlier: "Reading") -> timedelta | None:
        """Return how far the wall clock jumped beyond query latency, or None if it did not."""
        passed = self.wall - earlier.wall
        least = timedelta(seconds=self.asked - earlier.received)
        most = timedelta(seconds=self.received - earlier.asked)
        step = passed - min(max(passed, least), most)
        return step if abs(step) > TOLERANCE else None
