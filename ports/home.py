"""The home folder, and the peppers that it or the settings hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from oncegate.domain.secret import Secret


class Home(Protocol):
    """A failure of the disk is an `OSError`, which the use case explains."""

    @property
    def path(self) -> Path: ...
    @property
    def pepper_file(self) -> Path | None:
        """None if the `pepper` setting stands in for the file."""

    @property
    def old_peppers(self) -> Sequence[Secret]:
        """Those of the `old_peppers` setting."""

    def make(self) -> None:
        """Make the folder if it is missing, and keep it from git and from other users."""

    def require_own(self, file: Path, /) -> None:
        """Refuse if *file* is another user's: once replaced, its owner could not read it."""

    def has_peppers(self) -> bool: ...
    def peppers(self) -> Sequence[Secret]:
        """All of them, oldest first."""

    def make_first_pepper(self) -> None:
        """Do nothing if the file exists. Of several processes that try at once, one wins."""

    def add_pepper(self) -> None:
        """The caller must keep other rotations out meanwhile."""

    def save_peppers(self, peppers: Sequence[Secret], /) -> None: ...
