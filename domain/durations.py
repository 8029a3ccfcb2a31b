"""Parsing and formatting durations such as `30s`, `10m`, `8h`, `90d` and `1h30m`."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL

Duration = str | timedelta

LONGEST = timedelta(days=36500)

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_PART = re.compile(r"([0-9]{1,12}) *([dhms]) *")
_WHOLE = re.compile(f"(?:{_PART.pattern}){{1,4}}")
_NEAR_MISS = re.compile(r"([0-9]{1,12}) *(w|d|h|m(?!o|s|il)|s|$)[a-z]*")


def duration(value: object, likely_unit: str = "s") -> timedelta:
    """Parse a duration of one second to a century.

    A bare number is refused, and the error suggests *likely_unit* for it.
    """
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    else:
        text = str(value).strip().lower()
        if not _WHOLE.fullmatch(text):
            raise Invalid(_error_message(str(value), likely_unit))
        seconds = sum(int(count) * _SECONDS[unit] for count, unit in _PART.findall(text))
    if not 1 <= seconds <= LONGEST.total_seconds():
        raise Invalid(
            message(
                "duration_range",
                "A duration must be from 1s to %(longest)s.",
                longest=format_duration(LONGEST),
            )
        )
    return timedelta(seconds=seconds)


def optional_duration(given: Duration | None, likely_unit: str = "s") -> timedelta | None:
    return None if given is None else duration(given, likely_unit)


def moment(given: datetime | Duration | None, now: datetime, zone: tzinfo = UTC) -> datetime | None:
    """Parse *given* as a time (in *zone*, unless it names one) or as a duration before *now*.

    A date, `today` and `yesterday` mean the start of that day.
    """
    if isinstance(given, str) and (days := _DAYS_AGO.get(given.strip().lower())) is not None:
        given = (now.astimezone(zone).date() - timedelta(days)).isoformat()
    if isinstance(given, str) and not given.strip().lower().endswith(("s", "m", "h", "d")):
        try:
            given = datetime.fromisoformat(given.strip().upper())
        except ValueError:
            raise Invalid(
                message(
                    "bad_moment",
                    "%(text)s is neither a time such as 2027-01-31T09:00:00Z "
                    "nor a duration such as 8h.",
                    text=f"{given!r:.60}",
                )
            ) from None
    if isinstance(given, datetime):
        return given if given.tzinfo else given.replace(tzinfo=zone)
    return None if given is None else now - duration(given)


def format_duration(length: timedelta) -> str:
    left, parts = round(length.total_seconds()), []
    for unit, seconds in _SECONDS.items():
        count, left = divmod(left, seconds)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def _error_message(written: str, likely_unit: str) -> str:
    text, near = repr(written[:MAX_LABEL]), _NEAR_MISS.fullmatch(written.strip().lower())
    if not (near and int(near[1])):
        return message(
            "bad_duration",
            "%(text)s is not a duration; write it like 30s, 10m, 8h or 90d.",
            text=text,
        )
    count, unit = int(near[1]), near[2] or likely_unit
    return message(
        "misspelt_duration",
        "%(text)s is not a duration; did you mean %(nearest)s?",
        text=text,
        nearest=repr(f"{count * 7}d" if unit == "w" else f"{count}{unit}"),
    )
