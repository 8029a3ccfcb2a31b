"""The keys that a job file and `@gate.job` have in common."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args, get_type_hints

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.notify import receiver
from oncegate.adapters.jobfile.params import literal_values
from oncegate.adapters.jobfile.subscriptions import subscription
from oncegate.adapters.jobfile.values import (
    REFUSED,
    Reader,
    Readers,
    Values,
    accepted,
    boolean,
    integer,
    record,
    several,
    trimmed,
    word,
)
from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.polling import Poll
from oncegate.domain.jobs.rules import REBOOT, Rules, Schedule
from oncegate.domain.jobs.targets import OnDevice, Target
from oncegate.domain.sizes import Size, size
from oncegate.domain.text import label, nearest
from oncegate.ports.calendar import Calendar

_RULES = get_type_hints(Rules)
_APPROVAL: Readers = {
    "by": lambda value: several(value, lambda each: label(trimmed(each), "An approver")),
    "expires": duration,
}
_YEARS = range(2000, 2200)
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(r"[T ][0-9]{2}:")
_NO_LIMIT = ("no", "off", "never", "false", "unlimited", "infinite", "inf", "0", "0s", "-1")
_NOT_A_MOMENT = "The value must be a date with a time, like 2027-01-01T09:00:00."


def readers(calendar: Calendar, folder: Path | None = None) -> Readers:
    """The readers of `notify` and of each field of `Rules` but `params`.

    *folder* is that of the job file, if there is one.
    """
    expression = _once_each(partial(_expression, calendar))
    particular: Readers = {
        "group": lambda value: Rules(group=trimmed(value)).group,
        "on": lambda value: several(value, subscription),
        "schedule": partial(_schedule, expression),
        "calendar": lambda value: Rules(calendar=trimmed(value)).calendar,
        "timezone": _once_each(calendar.zone),
        "timeout": _timeout,
        "retries": lambda value: Rules(retries=integer(value)).retries,
        "poll": _poll,
        "approval": lambda value: Approval(**record(value, _APPROVAL, "by")),
        "pool": lambda value: Rules(pool=trimmed(value)).pool,
        "runs_on": _labels,
        "runs_on_each": _labels,
        "priority": lambda value: Rules(priority=integer(value)).priority,
        "renamed_from": trimmed,
        "notify": lambda value: several(value, partial(receiver, folder=folder)),
    }
    plain = {key: hint for key, hint in _RULES.items() if key not in {*particular, "params"}}
    return {**{key: _reader_of(hint) for key, hint in plain.items()}, **particular}


def assemble(
    name: str, target: Target | None, values: Values, calendar: Calendar, mistakes: Mistakes
) -> Definition | None:
    """The job that *values* describe, or None if it or a default that it uses has a mistake."""
    given = {key: value for key, value in accepted(values).items() if key in _RULES}
    given["params"] = tuple(given.get("params", {}).values())
    if "at" in given:
        with mistakes.under("at"):
            given["at"] = _in_utc(given["at"], given.get("timezone", "UTC"), calendar)
    with mistakes.under():
        Definition(name, OnDevice())  # Checks the name even if the rest has mistakes.
    with mistakes.under():
        rules = Rules(**given)
        if target and not mistakes.found and REFUSED not in values.values():
            return Definition(
                name, target, rules, values.get("notify", ()), values.get("renamed_from")
            )
    return None


def _labels(value: object) -> tuple[str, ...]:
    return Rules(runs_on=tuple(sorted({*several(value, trimmed)}))).runs_on


def _reader_of(hint: Any) -> Reader[object]:
    """The reader for a field of this type, with or without `| None`."""
    kind, *_ = get_args(hint) or (hint,)
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        return word(kind)
    known: dict[object, Reader[object]] = {
        bool: boolean,
        int: integer,
        str: trimmed,
        timedelta: duration,
        datetime: _moment,
        Size: size,
    }
    return known[kind]


def _schedule(expression: Reader[str], value: object) -> str | tuple[str | Schedule, ...]:
    def entry(item: object) -> str | Schedule:
        if not isinstance(item, Mapping):
            return expression(item)
        read = Schedule(**record(item, {"cron": expression, "params": literal_values}, "cron"))
        return read if read.params else read.cron

    match list({repr(each): each for each in several(value, entry)}.values()):
        case []:
            raise Invalid("The list needs at least one schedule.")
        case [str() as only]:
            return only
        case entries:
            return tuple(entries)


def _expression(calendar: Calendar, written: str) -> str:
    """Check only the form. Whether the schedule has a future is checked when it is applied."""
    expression = " ".join(written.split())
    if expression.lower() == REBOOT:
        return REBOOT
    calendar.next(expression, "UTC", _LONG_AGO)
    return expression


def _once_each(ask: Callable[[str], str]) -> Reader[str]:
    """Remember answers and refusals, since thousands of jobs share a few schedules and zones."""

    @cache
    def answer(written: str) -> str | Invalid:
        try:
            return ask(written)
        except Invalid as error:
            return error

    def read(value: object) -> str:
        if isinstance(result := answer(trimmed(value)), Invalid):
            raise Invalid(result.detail)
        return result

    return read


def _poll(value: object) -> Poll:
    given = record(value, {"every": duration, "for": duration}, "every", "for")
    return Poll(given["every"], given["for"])


def _timeout(value: object) -> timedelta | None:
    written = str(value).strip().lower()
    if written == "none":
        return None
    if written in _NO_LIMIT or nearest(written, ["none"]):
        raise Invalid(
            f"{written!r} is not a duration like 30s or 10m; "
            "to run with no timeout, did you mean 'none'?"
        )
    return duration(value)


def _moment(value: object) -> datetime:
    if isinstance(value, str):
        written = value.strip().upper()
        if not _CLOCK.search(written):  # A date alone would be read as midnight.
            raise Invalid(_NOT_A_MOMENT)
        try:
            value = datetime.fromisoformat(written)
        except ValueError:
            raise Invalid(_NOT_A_MOMENT) from None
    if not isinstance(value, datetime):
        raise Invalid(_NOT_A_MOMENT)
    if value.year not in _YEARS:
        raise Invalid(f"The year must be from {_YEARS[0]} to {_YEARS[-1]}.")
    return value


def _in_utc(at: datetime, zone: str, calendar: Calendar) -> datetime:
    if at.utcoffset() is not None:
        return at.astimezone(UTC)
    # Convert through the calendar, so that `at` follows the daylight-saving rules of a schedule.
    yearly = f"{at.second} {at.minute} {at.hour} {at.day} {at.month} ?"
    moment = calendar.next(yearly, zone, at.replace(tzinfo=UTC) - timedelta(days=2))
    assert moment is not None  # noqa: S101
    return moment
