"""What the parts of a `Gate` share."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid

if TYPE_CHECKING:
    from oncegate.entrypoints.bootstrap import Core

Duration = str | timedelta
Names = str | Iterable[str]


class Part:
    def __init__(self, core: Callable[[], "Core"]) -> None:
        self._core = core  # asked each time, because `Gate.testing` swaps it


def names(given: Names) -> tuple[str, ...]:
    """One name is a list of one, not of its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


def length(given: Duration | None) -> timedelta | None:
    return None if given is None else duration(given)


def moment(given: datetime | Duration | None, now: datetime) -> datetime | None:
    """A time, in UTC unless it says otherwise, or a duration, for that long ago."""
    if isinstance(given, str) and not given.strip().lower().endswith(("s", "m", "h", "d")):
        try:
            given = datetime.fromisoformat(given.strip().upper())
        except ValueError:
            raise Invalid(
                f"{given!r:.60} is neither a time such as 2027-01-31T09:00:00Z "
                "nor a duration such as 8h."
            ) from None
    if isinstance(given, datetime):
        return given if given.tzinfo else given.replace(tzinfo=UTC)
    return None if given is None else now - duration(given)
