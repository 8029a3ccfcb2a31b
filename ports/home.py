"""The home folder, and the peppers that it or the settings hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from oncegate.domain.secret import Secret


class Home(Protocol):
    """The home folder. A disk failure raises `OSError`, which the use case turns into a message."""

    @property
    def path(self) -> Path: ...
    @property
    def pepper_file(self) -> Path | None:
        """The file of peppers, or None if the `pepper` setting is used instead."""

    @property
    def old_peppers(self) -> Sequence[Secret]:
        """The peppers in the `old_peppers` setting."""

    def make(self) -> None:
        """Create the folder if it is missing, ignored by git and unreadable to other users."""

    def require_own(self, file: Path, /) -> None:
        """Refuse to replace another user's *file*, which they could then no longer read."""

    def has_peppers(self) -> bool: ...
    def peppers(self) -> Sequence[Secret]:
        """Return all peppers, oldest first."""

    def make_first_pepper(self) -> None:
        """Create the pepper file unless it exists.

        If several processes race, exactly one creates it.
        """

    def add_pepper(self) -> None:
        """Append a new pepper. The caller must prevent concurrent rotations."""

    def save_peppers(self, peppers: Sequence[Secret], /) -> None: ...
