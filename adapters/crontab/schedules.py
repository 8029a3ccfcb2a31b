"""Cron's time fields, where the calendar is stricter than cron."""

import re
from datetime import UTC, datetime

from oncegate.domain.rules import REBOOT
from oncegate.ports.calendar import Calendar, NeverFires

_FIELD_SIZES = (60, 24, 31, 12, 8)
_STEP = re.compile(r"(?<=/)[0-9]{1,9}\b")
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def schedule(written: str, calendar: Calendar) -> tuple[str | None, str | None]:
    """A schedule that fires when cron would, or None if that is never, and a remark on it."""
    if written.lower() == REBOOT:
        return REBOOT, None
    expression = " ".join(map(_with_capped_steps, written.split(), _FIELD_SIZES))
    try:
        calendar.next(expression, "UTC", _LONG_AGO)
    except NeverFires:
        return None, "No date matches its time fields, so the job has no schedule."
    if expression == written:
        return expression, None
    return expression, f"A step cannot outrun its field, so cron runs this as {expression!r}."


def _with_capped_steps(field: str, size: int) -> str:
    return _STEP.sub(lambda step: step[0] if int(step[0]) <= size else str(size), field)
