from datetime import UTC, datetime

from oncegate.domain.durations import duration


class HeldClock:
    """Stands still until it is moved."""

    def __init__(self, now=datetime(2027, 1, 4, 8, 0, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, length):
        self.now += duration(length)
