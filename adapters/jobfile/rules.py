"""The keys that a job file and `@gate.job` have in common."""

import re
from collections.abc import Callable
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import cache

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.notify import receiver
from oncegate.adapters.jobfile.values import (
    REFUSED,
    Reader,
    Readers,
    Values,
    accepted,
    boolean,
    integer,
    several,
    trimmed,
    word,
)
from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import Definition
from oncegate.domain.rules import Misfire, Overlap, Rules
from oncegate.domain.targets import OnDevice, Target
from oncegate.domain.text import choice, nearest
from oncegate.ports.calendar import Calendar

_RULES = frozenset(field.name for field in fields(Rules))
_YEARS = range(2000, 2200)
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(r"[T ][0-9]{2}:")
_NOT_A_MOMENT = "The value must be a date with a time, like 2027-01-01T09:00:00."


def readers(calendar: Calendar) -> Readers:
    def schedule(written: str) -> str:
        # Only its form, which is the same in every zone. Whether it has a future needs a clock.
        expression = " ".join(written.split())
        calendar.next(expression, "UTC", _LONG_AGO)
        return expression

    return {
        "group": lambda value: Rules(group=trimmed(value)).group,
        "description": trimmed,
        "schedule": _once_each(schedule),
        "at": _moment,
        "timezone": _once_each(calendar.zone),
        "misfire": word(Misfire),
        "timeout": _timeout,
        "overlap": word(Overlap),
        "retries": lambda value: Rules(retries=integer(value)).retries,
        "backoff": duration,
        "share_output": boolean,
        "idempotency_ttl": duration,
        "lease": duration,
        "isolate": boolean,
        "warn_after": duration,
        "expect_success_within": duration,
        "retention": duration,
        "notify": lambda value: several(value, receiver),
    }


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
        Definition(name, OnDevice())  # the name alone, which is wrong whatever else is
    with mistakes.under():
        rules = Rules(**given)
        if target and not mistakes.found and REFUSED not in values.values():
            return Definition(name, target, rules, values.get("notify", ()))
    return None


def _once_each(ask: Callable[[str], str]) -> Reader[str]:
    """Thousands of jobs share a few schedules and zones, and the wrong ones cost the most."""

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


def _timeout(value: object) -> timedelta | None:
    if value is None:
        return None
    if isinstance(value, str) and nearest(value.strip(), ["none"]):
        choice(value, ["none"], "word")
        return None
    return duration(value)


def _moment(value: object) -> datetime:
    if isinstance(value, str):
        written = value.strip().upper()
        if not _CLOCK.search(written):  # or a date alone would be taken for its midnight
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
    # Asked as a schedule, so that a clock change moves it exactly as it would move one.
    yearly = f"{at.second} {at.minute} {at.hour} {at.day} {at.month} ?"
    moment = calendar.next(yearly, zone, at.replace(tzinfo=UTC) - timedelta(days=2))
    assert moment is not None  # noqa: S101
    return moment
