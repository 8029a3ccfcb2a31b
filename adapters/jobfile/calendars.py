"""The table `[calendars]`."""

from datetime import date, datetime

from oncegate.adapters.jobfile.values import Readers, entries, record, several, table, trimmed
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import calendars, pools
from oncegate.domain.jobs.calendars import ClosedDays
from oncegate.ports.calendar import Calendar


def closed_days(calendar: Calendar, value: object) -> dict[str, ClosedDays]:
    readers: Readers = {
        "holidays": lambda region: calendar.region(trimmed(region)),
        "closed": lambda days: tuple(sorted({*several(days, _closure)})),
    }

    def read(name: str, keys: object) -> tuple[str, ClosedDays]:
        return pools.name(name, "A calendar's name"), ClosedDays(**record(keys, readers))

    if len(written := table(value)) > calendars.MAX_IN_A_FILE:
        raise Invalid(f"A file defines at most {calendars.MAX_IN_A_FILE} calendars.")
    return dict(entries(written.items(), read))


def _closure(value: object) -> str:
    is_day = isinstance(value, date) and not isinstance(value, datetime)
    return calendars.closure(str(value) if is_day else trimmed(value))
