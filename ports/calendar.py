"""Evaluating and describing schedule expressions."""

from datetime import datetime, tzinfo
from typing import Protocol

from oncegate.domain.errors import Invalid


class NeverFires(Invalid):
    """A well-formed schedule that no date matches, such as one for 30 February."""


class Calendar(Protocol):
    def next(self, expression: str, timezone: str, after: datetime, /) -> datetime | None:
        """The first fire time strictly after *after*, in UTC, or None if there is no other.

        Raises `Invalid`, naming the mistake, for a wrong expression or zone.
        """

    def zone(self, timezone: str, /) -> str:
        """Return a zone's IANA spelling. For an unknown zone, raise `Invalid` with a suggestion."""

    def tzinfo(self, timezone: str, /) -> tzinfo:
        """The zone's rules, as schedules use them. Raises `Invalid` like `zone`."""

    def describe(self, expression: str, language: str, /) -> str:
        """The schedule in "en" or "zh_CN" words, or *expression* itself where words would mislead.

        Never raises: a wrong expression, too, comes back as it is.
        """
