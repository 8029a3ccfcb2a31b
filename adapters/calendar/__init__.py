"""Cron and Quartz schedules in IANA time zones."""

from datetime import date, datetime, tzinfo

from oncegate.adapters.calendar.expression import parse
from oncegate.adapters.calendar.public_holidays import find_region, holidays_in
from oncegate.adapters.calendar.slots import slot_after
from oncegate.adapters.calendar.words import in_words
from oncegate.adapters.calendar.zones import find_zone

__all__ = ["CronCalendar"]


class CronCalendar:
    """Safe to share between threads: all that is cached is immutable."""

    def next(self, expression: str, timezone: str, after: datetime, /) -> datetime | None:
        return slot_after(parse(expression), find_zone(timezone), after)

    def zone(self, timezone: str, /) -> str:
        return find_zone(timezone).key

    def tzinfo(self, timezone: str, /) -> tzinfo:
        return find_zone(timezone)

    def region(self, written: str, /) -> str:
        return find_region(written)

    def holidays(self, region: str, year: int, /) -> frozenset[date]:
        return holidays_in(region, year)

    def describe(self, expression: str, language: str, /) -> str:
        return in_words(expression, language)
