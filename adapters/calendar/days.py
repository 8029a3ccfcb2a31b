"""The dates on which a schedule fires."""

from bisect import bisect_left
from calendar import SATURDAY, SUNDAY, monthrange
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from cronsim import CronSim, CronSimError

from oncegate.domain.values import Frozen

# The rarest date, 29 February on a given weekday, comes again within this time.
LONGEST_WAIT_IN_YEARS = 40


class MovingDay(Frozen):
    """Quartz's L-n, nW and L-nW, which cronsim lacks."""

    number: int
    from_end: bool
    on_weekday: bool

    def within(self, year: int, month: int) -> date | None:
        first_weekday, length = monthrange(year, month)
        day = length - self.number if self.from_end else self.number
        if day < 1:
            return None
        # As in Quartz 2.3, the day moves to a weekday before it is checked against the month's
        # length, so a "31 April" that would be a Saturday becomes Friday 30 April.
        weekday = (first_weekday + day - 1) % 7
        if self.on_weekday and weekday == SATURDAY:
            day += 2 if day == 1 else -1
        elif self.on_weekday and weekday == SUNDAY:
            day += -2 if day == length else 1
        return date(year, month, day) if day <= length else None


class Days(Frozen):
    """The date fields, spelt as cronsim reads them. No *years* means every year."""

    day: str | MovingDay
    month: str
    weekday: str
    years: tuple[int, ...]


# Jobs differ far more in their times than in their days, so most searches are shared.
@lru_cache(maxsize=4096)
def first_day(days: Days, start: date) -> date | None:
    """The first of *days* that is not before *start*."""
    while found := _in_any_year(days, start):
        if not days.years or found.year in days.years:
            return found
        if found.year > days.years[-1]:
            break
        start = date(days.years[bisect_left(days.years, found.year)], 1, 1)
    return None


def _in_any_year(days: Days, start: date) -> date | None:
    if isinstance(days.day, str):
        try:
            found = next(_midnights(f"{days.day} {days.month} {days.weekday}", start), None)
        except CronSimError:  # The fields are well formed, so this is a 30 February.
            return None
        return found.date() if found else None
    for month in _midnights(f"1 {days.month} *", start.replace(day=1)):
        if month.year > start.year + LONGEST_WAIT_IN_YEARS:
            break
        if (day := days.day.within(month.year, month.month)) and day >= start:
            return day
    return None


def _midnights(fields: str, start: date) -> CronSim:
    # cronsim never sees a zone: in a repeated hour it can go backwards, and with six fields it
    # drops its rule for clock changes.
    return CronSim(f"0 0 {fields}", datetime.combine(start, time()) - timedelta(seconds=1))
