"""The ports that need no home, with which `jobs check` and `jobs next` load no database code."""

from datetime import UTC, datetime

from oncegate.entrypoints.bootstrap import definitions, processes
from oncegate.ports.store import Clock


class Toolkit:
    def __init__(self, clock: Clock | None = None) -> None:
        self._clock = clock
        self.calendar = definitions.calendar()
        self.patterns = processes.patterns()

    def now(self) -> datetime:
        """The time to display. Use cases take theirs from the transaction."""
        return self._clock() if self._clock else datetime.now(UTC)

    def close(self) -> None:
        self.patterns.close()
