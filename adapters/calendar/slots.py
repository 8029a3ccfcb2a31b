"""Converting wall-clock times to instants, by Debian cron's rules for clock changes.

The search is for a whole minute, and the seconds are added last, so a minute that a clock change
moves keeps its seconds. A *wall* time is naive; every instant is in UTC.
"""

from bisect import bisect_left
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from oncegate.adapters.calendar.days import LONGEST_WAIT_IN_YEARS, first_day
from oncegate.adapters.calendar.expression import Schedule

_SECOND = timedelta(seconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def slot_after(schedule: Schedule, zone: ZoneInfo, after: datetime) -> datetime | None:
    search = _fixed_minute if schedule.fixed_time else _elapsed_minute
    seconds = schedule.seconds
    try:
        start = max(after, _EPOCH).astimezone(UTC).replace(microsecond=0) + _SECOND
        minute = search(schedule, zone, start - seconds[-1] * _SECOND)
        if minute is None:
            return None
        return minute + seconds[bisect_left(seconds, (start - minute) // _SECOND)] * _SECOND
    except OverflowError:  # The year 9999 has ended.
        return None


def _fixed_minute(schedule: Schedule, zone: ZoneInfo, start: datetime) -> datetime | None:
    """A skipped time fires at the end of the gap, and a repeated one on its first pass."""
    # Begin one second early, or a gap that ends exactly at the start would be missed.
    before = start - _SECOND
    shown = _wall(before, zone)
    first, second = _readings(shown, zone)
    if first < before:  # The hour is repeating, so skip the times that already fired.
        shown = _wall(_change(first, second, zone) - _SECOND, zone)
    wall = _first_wall(schedule, shown + _SECOND)
    if wall is None:
        return None
    first, second = _readings(wall, zone)
    return _change(second, first, zone) if second < first else first


def _elapsed_minute(schedule: Schedule, zone: ZoneInfo, start: datetime) -> datetime | None:
    """A time fires whenever the clock shows it: never in a gap, twice in a repeated hour."""
    # Bounded, as a schedule may name nothing but the hour that its zone skips every spring.
    for _ in range(LONGEST_WAIT_IN_YEARS):
        shown = _wall(start, zone)
        wall = _first_wall(schedule, shown)
        _, again = _readings(shown, zone)
        if start < again:  # The clock is about to go back, and earlier wall times will recur.
            change = _change(start, again, zone)
            if wall is None or start + (wall - shown) >= change:
                start = change
                continue
        if wall is None:
            break
        first, second = _readings(wall, zone)
        if first <= second:
            return first if first >= start else second
        start = _change(second, first, zone)
    return None


def _first_wall(schedule: Schedule, start: datetime) -> datetime | None:
    """The first whole minute of the schedule that is not before *start*."""
    start += -start.second % 60 * _SECOND
    hours, minutes = schedule.hours, schedule.minutes
    day = first_day(schedule.days, start.date())
    if day == start.date():
        for hour in hours[bisect_left(hours, start.hour) :]:
            index = bisect_left(minutes, start.minute) if hour == start.hour else 0
            if index < len(minutes):
                return datetime.combine(start, time(hour, minutes[index]))
        day = first_day(schedule.days, start.date() + timedelta(days=1))
    return datetime.combine(day, time(hours[0], minutes[0])) if day else None


def _wall(instant: datetime, zone: ZoneInfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None)


def _readings(wall: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """Convert *wall* to UTC twice: with the offset before a clock change, and the one after.

    They are equal for an ordinary time, in order for a repeated one, and reversed in a gap.
    """
    return (
        wall.replace(tzinfo=zone, fold=0).astimezone(UTC),
        wall.replace(tzinfo=zone, fold=1).astimezone(UTC),
    )


def _change(before: datetime, after: datetime, zone: ZoneInfo) -> datetime:
    """The instant of the one clock change between two others."""
    offset = after.astimezone(zone).utcoffset()

    def changed(seconds: int) -> bool:
        return (before + seconds * _SECOND).astimezone(zone).utcoffset() == offset

    return before + bisect_left(range((after - before) // _SECOND), True, key=changed) * _SECOND
