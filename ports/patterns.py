"""Matching callers' text against jobs' patterns, which can take very long."""

from collections.abc import Sequence
from typing import Protocol

from oncegate.domain.jobs.params import PatternCheck


class Patterns(Protocol):
    """A regular expression matcher. Never call it inside a transaction or on an event loop."""

    def match(self, checks: Sequence[PatternCheck], /) -> Sequence[bool]:
        """Return whether each text fully matches its pattern, as `re.fullmatch` decides.

        The checks share one time limit. If it expires, the result is shorter than *checks*.
        """

    def close(self) -> None: ...
