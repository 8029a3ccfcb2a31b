"""One field of an expression: its values, lists, ranges and steps."""

import re
from functools import lru_cache

from oncegate.domain.errors import Invalid
from oncegate.domain.text import suggestion
from oncegate.domain.values import Frozen

_TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[0-9]+))?")
_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


class Field(Frozen):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def refusal(self, text: str, mistake: str) -> Invalid:
        return Invalid(f"The schedule's {self.name} {text!r} {mistake}")

    def number(self, text: str) -> int:
        if text in self.names:
            return self.low + self.names.index(text)
        if text.isascii() and text.isdigit() and self.low <= int(text) <= self.high:
            return int(text)
        names = f" or {self.names[0]} to {self.names[-1]}" if self.names else ""
        ending = suggestion(text[:3], self.names)
        raise self.refusal(text, f"is not from {self.low} to {self.high}{names}{ending}")


SECOND = Field("second", 0, 59)
MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day of the month", 1, 31)
MONTH = Field("month", 1, 12, _MONTH_NAMES)
CRON_WEEKDAY = Field("weekday", 0, 7, _DAY_NAMES)
QUARTZ_WEEKDAY = Field("weekday", 1, 7, _DAY_NAMES)
YEAR = Field("year", 1970, 2199)


@lru_cache(maxsize=1024)
def values(field: Field, text: str, *, wraps: bool) -> tuple[int, ...]:
    """The numbers that *text* stands for, in order. If it *wraps*, 22-2 is a range."""
    return tuple(sorted({n for term in terms(field, text) for n in _expand(field, term, wraps)}))


def terms(field: Field, text: str) -> list[str]:
    listed = text.split(",")
    if "" in listed:
        raise field.refusal(text, "has a stray comma.")
    return listed


def _expand(field: Field, term: str, wraps: bool) -> list[int]:
    match = _TERM.fullmatch(term)
    if match is None:
        raise field.refusal(term, "is not a value, a range such as 1-5 or a step such as */2.")
    first = field.number(match["first"]) if match["first"] else field.low
    if match["last"]:
        last = field.number(match["last"])
    else:
        last = first if match["first"] and not match["step"] else field.high
    if field is CRON_WEEKDAY and last == 0 < first:
        last = 7  # SAT-SUN: cron has Sunday at both ends of the week.

    step, size = int(match["step"] or 1), field.high - field.low + 1
    if not 1 <= step <= size:
        raise field.refusal(term, f"needs a step from 1 to {size}.")
    if first <= last:
        return list(range(first, last + 1, step))
    if not wraps:
        raise field.refusal(term, "is a range that runs backwards.")
    return [*range(first, field.high + 1), *range(field.low, last + 1)][::step]
