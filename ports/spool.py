"""What an executor keeps on its disk, so that its attempts are accounted for after it has died."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol

from oncegate.ports.work import Report

Key = tuple[str, int]
"""An execution's id and an attempt's number."""

Deliver = Callable[[str, Sequence[Report]], bool]
"""It sends a holder's reports, in order, and returns whether the gate has answered them all."""


class Spool(Protocol):
    """Any thread may call it. The methods that write raise `OSError` if they cannot."""

    def make_folder(self) -> Path:
        """The folder, which only this user can write to. Sockets may be put there too."""

    def note_running(self, attempts: Collection[Key], /) -> None:
        """Replace the list of the attempts that are `LOST` if this process dies."""

    def keep(self, key: Key, reports: Sequence[Report], /) -> None:
        """Durably store the remaining output and the outcome of a finished attempt."""

    def discard(self, key: Key, /) -> None:
        """Delete what was kept, because the gate has taken it."""

    def recover(self, deliver: Deliver, give_up: Callable[[str], None] | None = None, /) -> None:
        """Deliver and delete what was left by processes that are dead, with all their commands.

        Then *give_up* is told each holder of which no process is left.
        """

    def lock_descriptors(self) -> Sequence[int]:
        """While any process has these open, this process's commands may still be running."""

    def close(self) -> None:
        """What was kept and not discarded stays, for `recover`."""
