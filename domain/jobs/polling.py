"""Jobs that wait for something by asking to be tried again later."""

from datetime import timedelta

from msgspec import field

from oncegate.domain.errors import Invalid
from oncegate.domain.values import Frozen

TRY_LATER = 75
"""The exit status that asks for another try. It is EX_TEMPFAIL in sysexits.h."""


class TryLater(Exception):
    """Raise this in a Python job that has `poll`, to free its slot and be tried again later."""


class Poll(Frozen):
    every: timedelta
    """The time from the end of one try to the next."""
    limit: timedelta = field(name="for")
    """How long after the first try the job may still ask for another."""

    def __post_init__(self) -> None:
        if self.every > self.limit:
            raise Invalid("'every' must not be longer than 'for'.")
