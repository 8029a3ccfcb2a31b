"""Matching callers' text against jobs' patterns, which can take very long."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.jobs.params import PatternCheck


class Patterns(Protocol):
    """Never call it inside a transaction or on an event loop."""

    def match(self, checks: Sequence[PatternCheck], /) -> Sequence[bool]:
        """Whether each text matches its pattern as a whole, as `re.fullmatch` decides.

        The checks share one time limit. The answer is shorter than *checks* if it ran out.
        """

    def close(self) -> None: ...
