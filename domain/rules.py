"""The keys of a job that hold no secret."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from oncegate.domain.errors import Invalid
from oncegate.domain.params import Param
from oncegate.domain.text import label

MAX_RETRIES = 100
LONGEST_BACKOFF = timedelta(hours=1)


class Overlap(StrEnum):
    ALLOW = "allow"
    SKIP = "skip"
    QUEUE = "queue"


class Misfire(StrEnum):
    SKIP = "skip"
    RUN_ONCE = "run-once"


@dataclass(frozen=True, slots=True)
class Rules:
    """The part of a job that holds no secret, and all that a trigger needs to know."""

    group: str = "default"
    description: str = ""
    params: tuple[Param, ...] = ()
    schedule: str | None = None
    at: datetime | None = None
    timezone: str = "UTC"
    misfire: Misfire = Misfire.SKIP
    timeout: timedelta | None = timedelta(hours=1)
    overlap: Overlap = Overlap.ALLOW
    retries: int = 0
    backoff: timedelta = timedelta(seconds=1)
    share_output: bool = False
    idempotency_ttl: timedelta | None = None
    lease: timedelta | None = None
    isolate: bool = False
    warn_after: timedelta | None = None
    expect_success_within: timedelta | None = None
    retention: timedelta | None = None
    output_limit: int | None = None

    def __post_init__(self) -> None:
        if label(self.group, "The group") != self.group:
            raise Invalid("The group must not begin or end with a space.")
        if self.schedule is not None and self.at is not None:
            raise Invalid("A job has a 'schedule' or an 'at', not both.")
        if not 0 <= self.retries <= MAX_RETRIES:
            raise Invalid(f"'retries' must be from 0 to {MAX_RETRIES}.")
        if len({param.name.upper() for param in self.params}) < len(self.params):
            raise Invalid("Two parameters differ only in letter case, so would share a variable.")
        if self.schedule is not None or self.at is not None:
            for param in self.params:
                if param.required:
                    raise Invalid(
                        f"A schedule cannot supply the required parameter {param.name!r}; "
                        "give it a default."
                    )

    @property
    def timing(self) -> tuple[str | None, datetime | None, str]:
        return self.schedule, self.at, self.timezone

    def pause_after(self, attempt: int) -> timedelta:
        seconds = self.backoff.total_seconds() * 2 ** (attempt - 1)
        return max(self.backoff, timedelta(seconds=min(seconds, LONGEST_BACKOFF.total_seconds())))
