"""The figures behind a job's chart of durations and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.runs.executions import ENDINGS, ExecutionSummary, Status

SLOTS = 30

# In milliseconds. Each is a round length of time, and so is its half.
_CEILINGS = [
    *(10, 20, 50, 100, 200, 500),
    *(1000 * seconds for seconds in (1, 2, 4, 6, 10, 20, 30, 40)),
    *(60_000 * minutes for minutes in (1, 2, 4, 6, 10, 20, 30, 40, 60)),
]
_TWO_HOURS = 7_200_000


@dataclass(frozen=True, slots=True)
class Bar:
    execution: ExecutionSummary
    middle: float
    """Its place along the axis, from 0 to 1."""
    height: float
    """As a share of the ceiling."""


@dataclass(frozen=True, slots=True)
class Chart:
    bars: Sequence[Bar]
    """Oldest first."""
    ceiling: int
    median: float | None
    """Of the successes: a failure is often quick, and says little of what is usual."""
    succeeded: int
    failed: int

    @classmethod
    def of(cls, latest: Sequence[ExecutionSummary]) -> Self:
        longest = max((each.duration or 0 for each in latest), default=0)
        beyond = -(-longest // _TWO_HOURS) * _TWO_HOURS
        ceiling = next((each for each in _CEILINGS if each >= longest), beyond)
        bars = [
            Bar(each, 1 - (place + 0.5) / SLOTS, (each.duration or 0) / ceiling)
            for place, each in enumerate(latest)
        ]
        usual = [each.duration or 0 for each in latest if each.status is Status.SUCCESS]
        failed = sum(ENDINGS.get(each.status) is Ending.FAILURE for each in latest)
        return cls(bars[::-1], ceiling, median(usual) if usual else None, len(usual), failed)
