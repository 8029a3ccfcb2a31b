"""A schedule in words. English comes from cron-descriptor, except where that library is wrong."""

import re
from functools import lru_cache

from oncegate.adapters.calendar.chinese import in_chinese
from oncegate.adapters.calendar.expression import parse, split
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
    values,
)
from oncegate.domain.errors import Invalid

_CRON = (MINUTE, HOUR, DAY, MONTH, CRON_WEEKDAY)
_QUARTZ = (SECOND, MINUTE, HOUR, DAY, MONTH, QUARTZ_WEEKDAY, YEAR)
_LONGEST_LIST = 16
_STEP = re.compile(r"(?:\*|\w+)/([0-9]+)")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)")


@lru_cache(maxsize=1024)
def in_words(expression: str, language: str) -> str:
    # Only the console needs this, and it brings in Babel, which would slow every command.
    from cron_descriptor import ExpressionDescriptor, FormatError  # type: ignore[import-untyped]

    try:
        schedule = parse(expression)
        if language == "zh_CN":
            return in_chinese(schedule) or expression
        texts = split(expression)
        cron = len(texts) == len(_CRON)
        fields = dict(zip(_CRON if cron else _QUARTZ, texts, strict=False))
        if _misleads(fields):
            return expression
        plain = [_without_uneven_steps(field, text) for field, text in fields.items()]
        if any(text.count(",") >= _LONGEST_LIST for text in plain):
            return expression
        words: str = ExpressionDescriptor(
            " ".join(plain),
            locale_code="en_US",
            use_24hour_time_format=True,
            six_field_expression_has_seconds=True,
            day_of_week_start_index_zero=cron,
        ).get_description()
        return words
    except (Invalid, FormatError):
        return expression


def _misleads(fields: dict[Field, str]) -> bool:
    # Minutes 50-10 at hour 9 would read "between 09:50 and 09:10".
    if any(int(first) > int(last) for first, last in _RANGE.findall(fields[MINUTE])):
        return True
    day, weekday = fields[DAY], fields.get(CRON_WEEKDAY) or fields[QUARTZ_WEEKDAY]
    if {day, weekday} & {"*", "?"}:
        return False
    # With both day fields set, the words are right only for "this day, or that plain weekday".
    return day.startswith("*") or any(sign in weekday for sign in "*#L")


def _without_uneven_steps(field: Field, text: str) -> str:
    """Minutes */45 are 0 and 45, which is not "every 45 minutes"."""
    step = _STEP.fullmatch(text)
    if "/" not in text or (step and int(step[1]) == 1):
        return text
    numbers = values(field, text, wraps=True)
    cycle = field.high - field.low + 1 if field in (SECOND, MINUTE, HOUR, MONTH) else None
    if step and len(numbers) > 1 and len(numbers) * int(step[1]) == cycle:
        return text
    return ",".join(map(str, numbers))
