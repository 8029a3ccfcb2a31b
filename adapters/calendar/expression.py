"""Reading an expression, in either dialect."""

import re
from datetime import date
from functools import lru_cache

from oncegate.adapters.calendar.days import Days, MovingDay, first_day
from oncegate.adapters.calendar.fields import (
    CRON_WEEKDAY,
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    QUARTZ_WEEKDAY,
    SECOND,
    YEAR,
    Field,
    terms,
    values,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.rules import REBOOT
from oncegate.domain.text import choice
from oncegate.domain.values import Frozen
from oncegate.ports.calendar import NeverFires

MAX_LENGTH = 500

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_SPACED_SIGN = re.compile(r" ?(,) ?| ([-/#]) ")
_MOVING_DAY = re.compile(r"L-(?P<back>[0-9]+)W?|(?P<day>[0-9]+)W")
# In "*/40,1-7", the star makes cron require the weekday too, and the step adds only day 1.
_FIRST_DAY_IDIOM = re.compile(r"^\*/(?:3[2-9]|[4-9][0-9]|[1-9][0-9]{2,}),")
_WEEKDAY_OF_MONTH = re.compile(r"(?P<weekday>\w+)(?P<which>L|#.*)")
_WEEKDAY_NUMBER = re.compile(r"(?:^|[,-])[0-9]")


class Schedule(Frozen):
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: Days
    fixed_time: bool
    """Whether it names times of day, rather than following elapsed time over a clock change."""


@lru_cache(maxsize=16384)
def parse(expression: str) -> Schedule:
    fields = split(expression)
    quartz = len(fields) > 5
    second, minute, hour, day, month, weekday, year = (
        [*fields, "*"][:7] if quartz else ["0", *fields, "*"]
    )
    schedule = Schedule(
        values(SECOND, second, wraps=quartz),
        values(MINUTE, minute, wraps=quartz),
        values(HOUR, hour, wraps=quartz),
        Days(
            _day(day, quartz),
            _formatted(MONTH, month, quartz),
            _weekday(weekday, quartz),
            () if year == "*" else values(YEAR, year, wraps=False),
        ),
        fixed_time=not (minute.startswith("*") or hour.startswith("*")),
    )
    _check_together(day, weekday, quartz)
    if first_day(schedule.days, date(YEAR.low, 1, 1)) is None:
        raise NeverFires(
            f"The schedule {' '.join(fields)!r} can never fire, "
            "as no date has that day in that month and year."
        )
    return schedule


def split(expression: str) -> list[str]:
    """Five, six or seven fields, in capitals."""
    if len(expression) > MAX_LENGTH:
        raise Invalid(f"A schedule is at most {MAX_LENGTH} characters long.")
    text = " ".join(expression.split())
    if text.lower() == REBOOT:
        raise Invalid(f"{REBOOT!r} is not one of the calendar's schedules: it has no fire times.")
    if text.startswith("@"):
        text = _MACROS[choice(text, _MACROS, "schedule")]
    fields = _SPACED_SIGN.sub(r"\1\2", text).upper().split()
    if not 5 <= len(fields) <= 7:
        raise Invalid(
            "A schedule has five fields (cron) or six or seven (Quartz), "
            f"but {text!r} has {len(fields)}."
        )
    # Quartz lets */5 be written /5.
    return [re.sub("^/", "*/", field) for field in fields] if len(fields) > 5 else fields


def _check_together(day: str, weekday: str, quartz: bool) -> None:
    if day == weekday == "?":
        raise Invalid("A schedule has '?' as its day of the month or its weekday, not both.")
    if quartz and day != "?" and _WEEKDAY_NUMBER.search(weekday):
        raise QUARTZ_WEEKDAY.refusal(
            weekday,
            "is ambiguous, as 1 is Monday in cron and Sunday in Quartz; "
            "use names such as MON, or '?' as the day of the month for Quartz's numbers.",
        )
    if _MOVING_DAY.fullmatch(day) and weekday not in ("?", "*"):
        raise DAY.refusal(day, "needs '?' as the weekday.")


def _day(text: str, quartz: bool) -> str | MovingDay:
    if text == "?":
        return _unset(DAY, quartz)
    spelt = []
    for term in terms(DAY, _FIRST_DAY_IDIOM.sub(f"*/{DAY.high},", text)):
        if moving := _MOVING_DAY.fullmatch(term):
            if not quartz:
                raise DAY.refusal(term, "is Quartz's, which needs six or seven fields.")
            if term != text:
                raise DAY.refusal(term, "cannot be part of a list.")
            if moving["day"]:
                return MovingDay(DAY.number(moving["day"]), from_end=False, on_weekday=True)
            if int(moving["back"]) >= DAY.high:
                raise DAY.refusal(term, "counts back more than 30 days.")
            return MovingDay(int(moving["back"]), from_end=True, on_weekday=term.endswith("W"))
        spelt.append(term if term in ("L", "LW") else _formatted(DAY, term, quartz))
    return ",".join(spelt)


def _weekday(text: str, quartz: bool) -> str:
    field = QUARTZ_WEEKDAY if quartz else CRON_WEEKDAY
    if text == "?":
        return _unset(field, quartz)
    spelt = []
    for term in terms(field, "SAT" if quartz and text == "L" else text):
        if match := _WEEKDAY_OF_MONTH.fullmatch(term):
            if match["which"] not in ("L", "#1", "#2", "#3", "#4", "#5"):
                raise field.refusal(term, "needs a week from 1 to 5 after '#'.")
            spelt.append(f"{field.number(match['weekday']) - field.low}{match['which']}")
        else:
            spelt.append(_formatted(field, term, quartz, shift=field.low))
    return ",".join(spelt)


def _unset(field: Field, quartz: bool) -> str:
    if not quartz:
        raise field.refusal("?", "is Quartz's, which needs six or seven fields; cron uses '*'.")
    return "*"


def _formatted(field: Field, text: str, quartz: bool, shift: int = 0) -> str:
    numbers = values(field, text, wraps=quartz)
    # A leading star is kept, because it makes cron require both day fields instead of either.
    if text.startswith("*") and "," not in text:
        return text
    return ",".join(str(number - shift) for number in numbers)
