"""Evaluating and describing schedule expressions."""

from collections.abc import Collection
from datetime import date, datetime, tzinfo
from typing import Protocol

from oncegate.domain.errors import Invalid


class NeverFires(Invalid):
    """A well-formed schedule that no date matches, such as one for 30 February."""


class HolidaysMissing(Invalid):
    """The `holidays` package is not installed here, or does not know a region."""


class Calendar(Protocol):
    def next(self, expression: str, timezone: str, after: datetime, /) -> datetime | None:
        """The first fire time strictly after *after*, in UTC, or None if there is no other.

        Raises `Invalid`, naming the mistake, for a wrong expression or zone.
        """

    def zone(self, timezone: str, /) -> str:
        """Return a zone's IANA spelling. For an unknown zone, raise `Invalid` with a suggestion."""

    def tzinfo(self, timezone: str, /) -> tzinfo:
        """The zone's rules, as schedules use them. Raises `Invalid` like `zone`."""

    def region(self, written: str, /) -> str:
        """Return the usual code of a country or region that has holidays, or raise `Invalid`."""

    def holidays(self, region: str, year: int, /) -> Collection[date]:
        """The first call for a region is slow. Raises `HolidaysMissing`."""

    def describe(self, expression: str, language: str, /) -> str:
        """The schedule in "en" or "zh_CN" words, or *expression* itself where words would mislead.

        Never raises: a wrong expression, too, comes back as it is.
        """
