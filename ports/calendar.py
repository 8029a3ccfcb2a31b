"""Schedules."""

from datetime import datetime
from typing import Protocol


class Calendar(Protocol):
    def next(self, expression: str, timezone: str, after: datetime, /) -> datetime | None:
        """The first fire time strictly after *after*, in UTC, or None if there is no other.

        Raises `Invalid`, naming the mistake, for a wrong expression or zone.
        """

    def zone(self, timezone: str, /) -> str:
        """The IANA spelling of a zone's name. Raises `Invalid`, with the nearest right one."""
