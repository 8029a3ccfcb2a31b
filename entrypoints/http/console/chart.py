"""The figures behind a job's chart of durations, outcomes, CPU time and memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.runs.executions import ENDINGS, ExecutionSummary, Status
from oncegate.domain.runs.resources import Resources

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
    resources: Resources | None


@dataclass(frozen=True, slots=True)
class Chart:
    bars: Sequence[Bar]
    """Oldest first."""
    ceiling: int
    median: float | None
    """The median duration of the successes. Failures are often quick, and would distort it."""
    succeeded: int
    failed: int
    most_cpu_time: int | None
    most_memory: int | None

    @classmethod
    def of(cls, latest: Sequence[ExecutionSummary], used: Mapping[str, Resources]) -> Self:
        longest = max((each.duration or 0 for each in latest), default=0)
        beyond = -(-longest // _TWO_HOURS) * _TWO_HOURS
        ceiling = next((each for each in _CEILINGS if each >= longest), beyond)
        bars = [
            Bar(each, 1 - (place + 0.5) / SLOTS, (each.duration or 0) / ceiling, used.get(each.id))
            for place, each in enumerate(latest)
        ]
        usual = [each.duration or 0 for each in latest if each.status is Status.SUCCESS]
        failed = sum(ENDINGS.get(each.status) is Ending.FAILURE for each in latest)
        cpu_time = max((each.cpu_time for each in used.values()), default=None)
        memory = max((each.peak_memory or 0 for each in used.values()), default=0) or None
        middle = median(usual) if usual else None
        return cls(bars[::-1], ceiling, middle, len(usual), failed, cpu_time, memory)
