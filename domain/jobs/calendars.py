"""Calendars: the days on which a job's schedule has no slot."""

from collections.abc import Callable, Collection, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from oncegate.domain.errors import Invalid
from oncegate.domain.values import Frozen

MAX_IN_A_FILE = 100
MAX_CLOSED = 1000
LONGEST_CLOSURE = timedelta(days=366)
SEARCHED = timedelta(days=12 * 366)
"""A schedule that has no slot on an open day for this long is taken to have none at all."""

INSTANT = timedelta(microseconds=1)
_DAY = timedelta(days=1)


class ClosedDays(Frozen):
    """The days on which the schedules that use a calendar do not fire."""

    holidays: str | None = None
    """A country or region of the `holidays` package, such as "DE" or "DE-BY"."""
    closed: tuple[str, ...] = ()
    """Further days, such as "2027-12-24", and periods, such as "2027-12-27..2027-12-31"."""

    def __post_init__(self) -> None:
        if len(self.closed) > MAX_CLOSED:
            raise Invalid(f"A calendar lists at most {MAX_CLOSED:,} days and periods.")

    def lists(self, day: date) -> bool:
        text = day.isoformat()  # Dates in this form are ordered as their texts are.
        return any(each[:10] <= text <= each[-10:] for each in self.closed)


class NamedCalendar(Frozen):
    tenant: str
    name: str
    source: str
    days: ClosedDays


class UnknownCalendar(Invalid):
    """A job names a calendar that no source has defined."""


def closure(written: str) -> str:
    """Check a day, or a period with both ends included, and return it as `ClosedDays` holds it."""
    try:
        first, *rest = (date.fromisoformat(part.strip()) for part in written.split("..", 1))
    except ValueError:
        raise Invalid(
            "The value must be a day like 2027-12-24, or a period like 2027-12-27..2027-12-31."
        ) from None
    last = rest[0] if rest else first
    if not timedelta() <= last - first < LONGEST_CLOSURE:
        raise Invalid(
            f"A period ends after it begins, and has at most {LONGEST_CLOSURE.days} days."
        )
    return str(first) if first == last else f"{first}..{last}"


class Closures(Frozen):
    """A calendar as it applies in one job's time zone."""

    days: ClosedDays
    zone: tzinfo
    holidays_of: Callable[[str, int], Collection[date]]
    """Takes a region and a year."""

    def covers(self, moment: datetime) -> bool:
        return self._is_closed(moment.astimezone(self.zone).date())

    def end_of_day(self, moment: datetime) -> datetime:
        following = self._start_of(moment.astimezone(self.zone).date() + _DAY)
        return max(following - INSTANT, moment)

    def starts_between(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Yield when each closed day begins, from the day of *first* to the day of *last*."""
        day = first.astimezone(self.zone).date()
        while (start := self._start_of(day)) <= last:
            if self._is_closed(day):
                yield start
            day += _DAY

    def _is_closed(self, day: date) -> bool:
        region = self.days.holidays
        return self.days.lists(day) or bool(region and day in self.holidays_of(region, day.year))

    def _start_of(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC)


class Timetable(Frozen):
    """A job's slots: the times at which its schedules fire, apart from those on closed days."""

    fire_time_after: Callable[[datetime], datetime | None]
    closures: Closures | None = None

    def is_closed(self, moment: datetime) -> bool:
        return self.closures is not None and self.closures.covers(moment)

    def slot_after(self, after: datetime) -> datetime | None:
        slot = first = self.fire_time_after(after)
        while first and slot and self.closures and self.closures.covers(slot):
            if slot - first > SEARCHED:
                return None
            slot = self.fire_time_after(self.closures.end_of_day(slot))
        return slot

    def excused(self, since: datetime, now: datetime) -> timedelta:
        """How much of a period passed between a fire time on a closed day and the next slot.

        No success is expected in that time. For a weekly job, one closed day excuses a week.
        """
        total, reached = timedelta(), since
        for start in self.closures.starts_between(since, now) if self.closures else ():
            dropped = self.fire_time_after(max(start - INSTANT, reached))
            if dropped and dropped < now and self.is_closed(dropped):
                reached = min(self.slot_after(dropped) or now, now)
                total += reached - dropped
        return total
