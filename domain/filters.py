"""The filters and sort orders of each list.

The console's forms, the admin API's queries and the commands' options are all generated from these
definitions.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Self, get_args

from msgspec.structs import fields

from oncegate.domain.access.devices import DeviceStatus
from oncegate.domain.access.tokens import TokenStatus
from oncegate.domain.access.trusts import TrustStatus
from oncegate.domain.durations import moment
from oncegate.domain.errors import Invalid
from oncegate.domain.hooks.hook_deliveries import DeliveryOutcome, HookDelivery
from oncegate.domain.hooks.hooks import HookStatus
from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Cause
from oncegate.domain.runs.executions import ENDINGS, Status
from oncegate.domain.text import choice
from oncegate.domain.values import Frozen

MAX_TEXT = 200

ANY_FAILURE, EXPIRING = "ANY_FAILURE", "EXPIRING"
NOT_STARTED = "NOT_STARTED"
ENABLED, DISABLED, FAILING = "ENABLED", "DISABLED", "FAILING"


class Field(Frozen):
    """One field of a filter. This base class accepts any value, and subclasses validate theirs."""

    about: str
    kind = "text"

    def read(self, name: str, given: Any, now: datetime, zone: tzinfo) -> object:
        return given


class Text(Field):
    def read(self, name: str, given: Any, now: datetime, zone: tzinfo) -> str | None:
        # `str.encode` raises for a value that is not a string, or that holds a lone surrogate.
        if len(str.encode(given).decode()) > MAX_TEXT:
            raise Invalid(
                message(
                    "filter_too_long", "A search has at most %(most)s characters.", most=MAX_TEXT
                )
            )
        return str(given) or None


class Time(Field):
    kind = "time"

    def read(self, name: str, given: Any, now: datetime, zone: tzinfo) -> datetime | None:
        return moment(given, now, zone)


class Choice(Field):
    choices: tuple[str, ...]
    kind = "choice"

    def read(self, name: str, given: Any, now: datetime, zone: tzinfo) -> str | None:
        return choice(given, self.choices, name) if given else None


def _one_of(*choices: str, note: str = "") -> Choice:
    return Choice(f"{', '.join(choices)}. {note}".strip(), choices)


def _sorts(*orders: str) -> Choice:
    return _one_of(*orders, note="The first is the default.")


Since = Annotated[
    datetime | None, Time("From this time (UTC unless it says), or this long ago: 8h.")
]
Until = Annotated[datetime | None, Time("Before this time, or this long ago.")]
OfJob = Annotated[str | int | None, Field("Only the records of the job with this name or id.")]
Name = Annotated[str | None, Text("Any part of the name, in any case.")]
ByTime = Annotated[str | None, _sorts("newest", "oldest")]


class Filter(Frozen):
    """The base class of filters. A field that is None matches every record."""

    @classmethod
    def fields(cls) -> Mapping[str, Field]:
        return {each.name: get_args(each.type)[1] for each in fields(cls)}

    @classmethod
    def read(
        cls,
        given: Mapping[str, object],
        now: datetime,
        zone: tzinfo = UTC,
        on_fault: Callable[[str, Invalid], None] | None = None,
    ) -> Self:
        """Parse *given*. An invalid value raises, or is passed to *on_fault* and then ignored."""
        values: dict[str, Any] = {}
        for name, field in cls.fields().items():
            try:
                if given.get(name) is not None:
                    values[name] = field.read(name, given[name], now, zone)
            except Invalid as fault:
                if on_fault is None:
                    raise
                on_fault(name, fault)
        return cls(**values)


class Jobs(Filter):
    name: Annotated[str | None, Text("Any part of the name or the group, in any case.")] = None
    status: Annotated[str | None, _one_of(ENABLED, DISABLED, FAILING)] = None
    sort: Annotated[str | None, _sorts("name", "next")] = None


class Executions(Filter):
    name: Annotated[str | None, Text("Any part of the job's name or group, in any case.")] = None
    job: OfJob = None
    status: Annotated[
        str | None,
        _one_of(ANY_FAILURE, *Status, note=f"{ANY_FAILURE} is FAILED, TIMED_OUT or LOST."),
    ] = None
    cause: Annotated[str | None, _one_of(*Cause)] = None
    grep: Annotated[str | None, Text("Text that the output holds, in any case.")] = None
    since: Since = None
    until: Until = None
    sort: Annotated[str | None, _sorts("newest", "oldest", "duration")] = None

    @property
    def statuses(self) -> Sequence[Status]:
        if self.status == ANY_FAILURE:
            return [status for status, ending in ENDINGS.items() if ending is Ending.FAILURE]
        return [Status(self.status)] if self.status else []


class Items(Filter):
    value: Annotated[str | None, Text("Any part of the item's value, in any case.")] = None
    status: Annotated[
        str | None,
        _one_of(ANY_FAILURE, NOT_STARTED, *Status, note=f"{NOT_STARTED} have no execution."),
    ] = None
    sort: Annotated[str | None, _sorts("oldest", "newest")] = None

    def covers(self, status: Status | None) -> bool:
        if self.status == ANY_FAILURE:
            return status is not None and ENDINGS.get(status) is Ending.FAILURE
        return self.status in (None, status or NOT_STARTED)


class Tokens(Filter):
    name: Annotated[
        str | None,
        Text("Any part of the name, or a prefix or key id, in any case."),
    ] = None
    account: Annotated[str | None, Field("The token's exact name.")] = None
    status: Annotated[
        str | None,
        _one_of(EXPIRING, *TokenStatus, note=f"{EXPIRING} ends within 14 days and is not rotated."),
    ] = None
    sort: Annotated[str | None, _sorts("newest", "match", "expiry", "name")] = None


class Trusts(Filter):
    name: Name = None
    status: Annotated[str | None, _one_of(*TrustStatus)] = None
    sort: Annotated[str | None, _sorts("newest", "name")] = None


class Devices(Filter):
    name: Annotated[str | None, Text("Any part of the name, or an id prefix, in any case.")] = None
    status: Annotated[str | None, _one_of(*DeviceStatus, DISABLED)] = None
    sort: Annotated[str | None, _sorts("newest", "name", "seen")] = None


class Hooks(Filter):
    name: Name = None
    status: Annotated[str | None, _one_of(*HookStatus)] = None
    sort: Annotated[str | None, _sorts("name", "newest")] = None


class HookDeliveries(Filter):
    event: Annotated[str | None, Text("Any part of the event's name, in any case.")] = None
    outcome: Annotated[str | None, _one_of(*DeliveryOutcome)] = None
    since: Since = None
    until: Until = None
    sort: ByTime = None

    def covers(self, delivery: HookDelivery) -> bool:
        return (
            (self.event or "").casefold() in (delivery.event or "").casefold()
            and self.outcome in (None, delivery.outcome)
            and (self.since is None or self.since <= delivery.time)
            and (self.until is None or delivery.time < self.until)
        )


class Audit(Filter):
    actor: Annotated[str | None, Text("As the list shows it, or a bare name, in any case.")] = None
    action: Annotated[str | None, Text("Such as token.revoke, or either half of that.")] = None
    target: Annotated[str | None, Text("An id, a whole name, or a token's prefix.")] = None
    job: OfJob = None
    since: Since = None
    until: Until = None
    sort: ByTime = None
