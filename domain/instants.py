"""Points in time. They are in UTC, and exact to the millisecond."""

from datetime import UTC, datetime, timedelta

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


def to_millis(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def stamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def seconds_until(time: datetime | None, now: datetime) -> float | None:
    """Return the seconds until *time*: zero if it has passed, and None if *time* is None."""
    return None if time is None else max((time - now).total_seconds(), 0)
