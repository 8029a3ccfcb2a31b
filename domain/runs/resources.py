"""The CPU time and memory that an attempt's processes used."""

from oncegate.domain.errors import Invalid
from oncegate.domain.sizes import LARGEST
from oncegate.domain.values import Frozen

_MOST_CPU_TIME = 2**40


class Resources(Frozen):
    cpu_time: int
    """User and system time, in milliseconds."""
    peak_memory: int | None = None
    """Resident memory, in bytes. None if the attempt ended before it could be measured."""

    def __post_init__(self) -> None:
        """Another machine may report these numbers, and the store adds them up."""
        if not (0 <= self.cpu_time <= _MOST_CPU_TIME and 0 <= (self.peak_memory or 0) <= LARGEST):
            raise Invalid("The CPU time or the peak memory is out of range.")
