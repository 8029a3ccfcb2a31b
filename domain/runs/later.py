"""Delayed starts: a trigger's `runAt` time or `delay`."""

from datetime import UTC, datetime, timedelta

from oncegate.domain.durations import Duration, format_duration, optional_duration
from oncegate.domain.errors import Invalid
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL
from oncegate.domain.values import Frozen

HORIZON = timedelta(days=366)


class Later(Frozen):
    """When to run. A delay is not converted to a time, so that a retry has the same fingerprint."""

    when: datetime | timedelta

    @classmethod
    def of(cls, run_at: datetime | str | None, delay: Duration | None) -> "Later | None":
        if run_at is not None and delay is not None:
            raise Invalid(message("time_and_delay", "Give a time to run at or a delay, not both."))
        when = optional_duration(delay) if run_at is None else _time(run_at)
        return None if when is None else cls(when)

    @property
    def canonical(self) -> bytes:
        """The bytes for the fingerprint, however the time or delay was spelled."""
        if isinstance(self.when, timedelta):
            return f"delay {round(self.when.total_seconds() * 1000)}".encode()
        return f"at {to_millis(self.when)}".encode()

    def as_json(self) -> dict[str, str]:
        """Return the `delay` or `runAt` field of a trigger's JSON body."""
        if isinstance(self.when, timedelta):
            return {"delay": format_duration(self.when)}
        return {"runAt": self.when.isoformat()}

    def run_at(self, now: datetime) -> datetime | None:
        """Return the time to run at, or None if it has passed. Refuses a time beyond `HORIZON`."""
        ahead = self.when if isinstance(self.when, timedelta) else self.when - now
        if ahead > HORIZON:
            raise Invalid(
                message(
                    "too_far_ahead",
                    "A start can be at most %(longest)s ahead.",
                    longest=format_duration(HORIZON),
                )
            )
        return from_millis(to_millis(now + ahead)) if ahead > timedelta() else None


def _time(given: datetime | str) -> datetime:
    """Parse an ISO 8601 time. One without a zone is in UTC."""
    try:
        time = (
            given if isinstance(given, datetime) else datetime.fromisoformat(given.strip().upper())
        )
    except ValueError:
        raise Invalid(
            message(
                "bad_time",
                "%(text)s is not a time; write it like 2027-01-31T09:00:00Z, or give a delay.",
                text=repr(str(given)[:MAX_LABEL]),
            )
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
