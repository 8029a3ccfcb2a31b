"""Durations as people write them: `30s`, `10m`, `8h`, `90d`, `1h30m`."""

import re
from datetime import timedelta

from oncegate.domain.errors import Invalid
from oncegate.domain.text import MAX_LABEL

LONGEST = timedelta(days=36500)

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,12}) *([dhms]) *")
_WHOLE = re.compile(f"(?:{_PART.pattern}){{1,4}}")
_NEAR_MISS = re.compile(r"([0-9]{1,12}) *(w|d|h|m(?!o|s|il)|s|$)[a-z]*")


def duration(value: str | timedelta) -> timedelta:
    """A length of time from one second to a century."""
    if isinstance(value, str):
        text = value.strip().lower()
        if not _WHOLE.fullmatch(text):
            raise Invalid(f"{value[:MAX_LABEL]!r} is not a duration; {_advice(text)}")
        seconds = float(sum(int(count) * _SECONDS[unit] for count, unit in _PART.findall(text)))
    else:
        seconds = value.total_seconds()
    if not 1 <= seconds <= LONGEST.total_seconds():
        raise Invalid(f"A duration must be from 1s to {spell(LONGEST)}.")
    return timedelta(seconds=seconds)


def spell(length: timedelta) -> str:
    left, parts = round(length.total_seconds()), []
    for unit, seconds in _SECONDS.items():
        count, left = divmod(left, seconds)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def _advice(text: str) -> str:
    if not (near := _NEAR_MISS.fullmatch(text)):
        return "write it like 30s, 10m, 8h or 90d."
    count, unit = int(near[1]), near[2] or "s"
    return f"did you mean '{count * 7}d'?" if unit == "w" else f"did you mean '{count}{unit}'?"
