"""Who is told about a job's executions, and of which events."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import assert_never

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.targets import FromEnv, SecretEnv, SecretFile, Setting, origin
from oncegate.domain.secret import Secret
from oncegate.domain.values import Variant

_SERVICE_URL = re.compile(r"([A-Za-z][A-Za-z0-9]{0,31})://.*")


class Ending(StrEnum):
    """The ways in which an execution can end, with all kinds of failure counted as one."""

    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


class EventType(StrEnum):
    """The events that a job's receiver can subscribe to. The first four match `Ending`."""

    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    MISSED = "missed"
    SLOW = "slow"
    RECOVERED = "recovered"
    APPROVAL = "approval"


class GateEvent(StrEnum):
    """The events about the gate itself, which go to the receivers in the setting `notify`."""

    EXPIRING = "expiring"
    UNDELIVERED = "undelivered"
    LOW_DISK = "low_disk"
    UNSERVED = "unserved"
    WORKER_AWAY = "worker_away"


class ReceiverKind(StrEnum):
    WEBHOOK = "webhook"
    ALERT = "alert"


class Webhook(Variant):
    """A program that is sent each event as signed JSON."""

    url: Secret
    secret_env: str
    on: frozenset[EventType] = frozenset(
        {EventType.SUCCESS, EventType.FAILURE, EventType.CANCELLED}
    )
    name: str | None = None
    """The receiver's name on pages and in commands, which hide most of its address."""

    def __post_init__(self) -> None:
        origin(self.url)

    @property
    def kind(self) -> ReceiverKind:
        return ReceiverKind.WEBHOOK

    @property
    def origin(self) -> str:
        """The scheme and host of its URL, which are safe to show."""
        return origin(self.url)

    @property
    def address(self) -> Secret:
        """The full URL, which identifies the receiver."""
        return self.url


class AlertReceiver(Variant):
    """A mailbox or a chat, named by an Apprise URL, which is sent alerts for people to read."""

    to: Setting
    on: frozenset[EventType] = frozenset(
        {
            EventType.FAILURE,
            EventType.MISSED,
            EventType.SLOW,
            EventType.RECOVERED,
            EventType.APPROVAL,
        }
    )
    output: bool = False
    """Whether an alert includes the end of the execution's output."""
    name: str | None = None
    """The receiver's name on pages and in commands, which hide most of its address."""

    def __post_init__(self) -> None:
        if isinstance(self.to, Secret):
            service(self.to)

    @property
    def kind(self) -> ReceiverKind:
        return ReceiverKind.ALERT

    @property
    def origin(self) -> str:
        """The part of its address that is safe to show.

        Many services put a token in the host name.
        """
        match self.to:
            case Secret():
                return f"{service(self.to)}://"
            case FromEnv(name) | SecretEnv(name):
                return f"${name}"
            case SecretFile(path):
                return path
            case _:
                assert_never(self.to)

    @property
    def address(self) -> Secret:
        """The URL, or the variable or file that holds it, which identifies the receiver."""
        return self.to if isinstance(self.to, Secret) else Secret(self.origin)


Receiver = Webhook | AlertReceiver


def check_names(receivers: Sequence[Receiver]) -> None:
    seen = set()
    for name in filter(None, (each.name for each in receivers)):
        if name in seen:
            raise Invalid(f"Two receivers in 'notify' have the name {name!r}.")
        seen.add(name)


def service(url: Secret) -> str:
    """The scheme of an Apprise URL, which names the service."""
    found = _SERVICE_URL.fullmatch(url.value)
    if not (found and url.value.isprintable()):
        raise Invalid("An Apprise URL is one line that starts like slack:// or mailtos://.")
    return found[1].lower()
