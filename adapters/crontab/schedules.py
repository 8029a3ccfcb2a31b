"""Cron's time fields, where the calendar is stricter than cron."""

import re
import zlib
from datetime import UTC, datetime

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.rules import REBOOT
from oncegate.domain.values import Frozen
from oncegate.ports.calendar import Calendar, NeverFires

_STEP = re.compile(r"(?<=/)[0-9]{1,9}\b")
_RANDOM = re.compile(r"(\w*)~(\w*)")
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]{0,8}))?")
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_NEVER = "No date matches its time fields, so the job has no schedule."


class _Field(Frozen):
    low: int
    high: int
    names: str = ""

    def number(self, text: str) -> int | None:
        """Parse a value. Return None if it is invalid; the calendar reports that later."""
        if text.lower() in (names := self.names.split()):
            return self.low + names.index(text.lower())
        is_number = text.isascii() and text.isdigit() and len(text) < 10
        return int(text) if is_number and self.low <= int(text) <= self.high else None


_DAY = _Field(1, 31)
_MONTH = _Field(1, 12, "jan feb mar apr may jun jul aug sep oct nov dec")
_WEEKDAY = _Field(0, 7, "sun mon tue wed thu fri sat")
_FIELDS = _Field(0, 59), _Field(0, 23), _DAY, _MONTH, _WEEKDAY


def schedule(
    written: str, calendar: Calendar, *, seed: str, busybox: bool
) -> tuple[str | None, list[str]]:
    """A schedule that fires when cron would, or None if that is never, and remarks on it.

    *seed* decides the time that `~` stands for, so importing again gives the same job.
    """
    if written.lower() == REBOOT:
        return REBOOT, []
    translation = _Translation(seed, busybox)
    expression = written if written.startswith("@") else translation.expression(written)
    remarks = list(dict.fromkeys(translation.remarks))
    if expression is None:
        return None, [*remarks, _NEVER]
    try:
        calendar.next(expression, "UTC", _LONG_AGO)
    except NeverFires:
        return None, [*remarks, _NEVER]
    return expression, [remark.format(repr(expression)) for remark in remarks]


class _Translation:
    """Translates one line's time fields. In its remarks, `{}` stands for the result."""

    def __init__(self, seed: str, busybox: bool) -> None:
        self._seed, self._busybox = seed, busybox
        self.remarks: list[str] = []

    def expression(self, written: str) -> str | None:
        minute, hour, day, month, weekday = map(self._field, _FIELDS, written.split())
        # Cron runs on the days that match either day field, unless one of them begins with a star.
        if (day or weekday) and not (day.startswith("*") or weekday.startswith("*")):
            day, weekday = day or "*", weekday or "*"
        fields = minute, hour, day, month, weekday
        if not all(fields):
            self.remarks = [remark for remark in self.remarks if "{}" not in remark]
            return None
        return " ".join(fields)

    def _field(self, field: _Field, written: str) -> str:
        """Empty if the field matches nothing."""
        terms = (self._term(field, term) for term in written.split(","))
        return ",".join(term for term in terms if term is not None)

    def _term(self, field: _Field, term: str) -> str | None:
        if found := _RANDOM.fullmatch(term):
            return self._random(field, found)
        if found := _RANGE.fullmatch(term):
            first, last = field.number(found[1]), field.number(found[2])
            if first is not None and last is not None and first > last:
                return self._backwards(field, first, last, int(found[3] or 1))
        if self._busybox and (days := _busybox_days(field, term)):
            self.remarks.append("BusyBox reads the day fields in its own way, as {}.")
            return days
        size = field.high - field.low + 1
        capped = _STEP.sub(lambda step: step[0] if int(step[0]) <= size else str(size), term)
        if capped != term:
            self.remarks.append("A step cannot outrun its field, so cron runs this as {}.")
        return capped

    def _random(self, field: _Field, term: re.Match[str]) -> str:
        first = field.number(term[1]) if term[1] else field.low
        last = field.number(term[2]) if term[2] else field.high
        if first is None or last is None or first > last:
            raise Invalid(f"A random range with '~' runs upwards, within {field.low}~{field.high}.")
        self.remarks.append(
            "cronie picks a time for '~' whenever it loads the crontab. The job always runs at {}."
        )
        chance = zlib.crc32(f"{field.high} {self._seed}".encode(errors="replace"))
        return str(first + chance % (last - first + 1))

    def _backwards(self, field: _Field, first: int, last: int, step: int) -> str | None:
        if field is _WEEKDAY and last == 0:
            if not self._busybox:
                self.remarks.append("The range ends on Sunday. In Debian's cron it matched no day.")
            return f"{first}-7" if step == 1 else ",".join(map(str, range(first, 8, step)))
        if not self._busybox:
            self.remarks.append(
                f"The range {first}-{last} runs backwards. It matches nothing in Debian's cron, "
                "so it is left out. To wrap around, write two ranges, or import with --busybox."
            )
            return None
        self.remarks.append("BusyBox wraps a range that runs backwards, and runs this as {}.")
        # BusyBox has a day 0 in each month, and no weekday 7.
        low, high = 0 if field is _DAY else field.low, 6 if field is _WEEKDAY else field.high
        numbers = [*range(first, high + 1), *range(low, last + 1)][::step]
        return ",".join(str(number) for number in numbers if number >= field.low)


def _busybox_days(field: _Field, term: str) -> str | None:
    """BusyBox counts days from 0, and asks whether a field is full, not whether it has a star."""
    if field is _WEEKDAY and term.lower() in ("0-6", "sun-sat"):
        return "*"
    step = _DAY.number(term[2:]) if term.startswith("*/") else None
    if step is None or step == 1:
        return None
    if field is _DAY:
        return f"{step}-31/{step}"
    return f"0-6/{min(step, 7)}" if field is _WEEKDAY else None
