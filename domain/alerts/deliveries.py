"""The outbox: webhooks and alerts on their way to their receivers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.jobs.receivers import ReceiverKind

PAUSES = tuple(timedelta(seconds=s) for s in (2, 10, 60, 300, 1800, 7200, 18000, 36000, 36000))
IN_FLIGHT = timedelta(seconds=30)
MAX_ANSWER = 300
MOST_TRIES = 20
"""How many of a delivery's latest tries are kept."""

GAPS = tuple(timedelta(seconds=s) for s in (2, 3, 4, 15, 30, 60))
"""The least time after each message of a storm. The alerts that fall due meanwhile are digested."""
FEW = 3
"""So few alerts are sent one by one, with their details, unless a storm is under way."""
MOST_DIGESTED = 500

# How many messages one process sends at once. Approvals have these numbers to themselves.
PER_ORIGIN = 16
PER_KIND = {ReceiverKind.WEBHOOK: 56, ReceiverKind.ALERT: 32}
PER_RECEIVER = {ReceiverKind.WEBHOOK: 8, ReceiverKind.ALERT: 1}


class DeliveryStatus(StrEnum):
    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"


@dataclass(frozen=True, slots=True)
class SendResult:
    """What came of sending once."""

    delivered: bool
    answer: str
    """A sentence for the operator. It holds no secret, and none of the receiver's own text."""
    gone: bool = False
    """The receiver has asked never to be sent anything again."""
    retry_after: timedelta = timedelta()


@dataclass(frozen=True, slots=True)
class Try:
    time: datetime
    delivered: bool
    answer: str


@dataclass(frozen=True, slots=True)
class Destination:
    kind: ReceiverKind
    origin: str
    key: str
    """The same for all deliveries to one address. The address cannot be worked out from it."""
    tenant: str | None = None
    """Whose jobs an alert is about. None for webhooks and for the gate's own alerts."""
    urgent: bool = False
    """Whether it is for approvals, which wait behind no other alert."""

    @classmethod
    def of_lane(cls, kind: ReceiverKind, origin: str, lane: str) -> Self:
        key, _, rest = lane.partition(" ")
        urgency, _, tenant = rest.partition(" ")
        return cls(kind, origin, key, tenant or None, urgency == "urgent")

    @property
    def lane(self) -> str:
        """The name of its queue in the outbox. A digest holds the alerts of one lane only."""
        if self.tenant is None:
            return self.key
        return f"{self.key} {'urgent' if self.urgent else 'normal'} {self.tenant}"

    @property
    def paced(self) -> bool:
        return self.kind is ReceiverKind.ALERT and not self.urgent


def key_of(lane: str) -> str:
    return lane.partition(" ")[0]


@dataclass(frozen=True, slots=True)
class Delivery:
    id: str
    """The event id, which every redelivery repeats."""
    event: str
    execution_id: str | None
    revision: int | None
    """The definition that names the receiver. None if the setting `notify` does."""
    position: int
    """The receiver's place in that `notify`."""
    destination: Destination
    payload: str
    created_at: datetime
    updated_at: datetime
    due_at: datetime | None
    attempts: int = 0
    delivered_at: datetime | None = None
    error: str | None = None
    tries: tuple[Try, ...] = ()

    @property
    def origin(self) -> str:
        return self.destination.origin

    @property
    def kind(self) -> ReceiverKind:
        return self.destination.kind

    @property
    def status(self) -> DeliveryStatus:
        if self.delivered_at is not None:
            return DeliveryStatus.DELIVERED
        return DeliveryStatus.FAILED if self.due_at is None else DeliveryStatus.PENDING

    @property
    def digestible(self) -> bool:
        """A job's alert that was stored before lanes were has no tenant, so it goes alone."""
        return self.destination.tenant is not None or self.revision is None

    def take(self, now: datetime) -> Self:
        """Hand it to a sender. If the sender dies, it falls due again by itself."""
        return replace(self, attempts=self.attempts + 1, updated_at=now, due_at=now + IN_FLIGHT)

    def settle(self, result: SendResult, now: datetime) -> Self:
        """Record a try, and decide whether and when there will be another."""
        answer = result.answer if len(result.answer) <= MAX_ANSWER else result.answer[:MAX_ANSWER]
        tries = (*self.tries, Try(now, result.delivered, answer))[-MOST_TRIES:]
        tried = replace(self, updated_at=now, tries=tries)
        if result.delivered:
            return replace(tried, due_at=None, delivered_at=now, error=None)
        # The age counts too, so that tries which were brought forward do not use up the retries.
        spent = self.attempts > len(PAUSES) and now - self.created_at >= sum(PAUSES, timedelta())
        if result.gone or spent:
            return tried.give_up(answer, now)
        usual = PAUSES[min(self.attempts, len(PAUSES)) - 1]
        pause = max(usual, min(result.retry_after, PAUSES[-1]))
        return replace(tried, due_at=now + pause, error=answer)

    def give_up(self, error: str, now: datetime) -> Self:
        return replace(self, updated_at=now, due_at=None, error=error)

    def revive(self, now: datetime) -> Self:
        """Try again after giving up. The pauses go on from where they were, if any are left."""
        return replace(self, updated_at=now, due_at=now)

    def rewind(self, now: datetime) -> Self:
        """Start its present pause again from *now*, after the clock has been set back."""
        due_at = self.due_at and now + (self.due_at - self.updated_at)
        return replace(self, updated_at=now, due_at=due_at)


class Budget:
    """How many more deliveries a process may send, so that a dead receiver delays no other."""

    def __init__(self, sending: Iterable[Destination]) -> None:
        self._used: Counter[Destination | tuple[str, bool]] = Counter()
        for destination in sending:
            self.spend(destination)

    def room(self, destination: Destination) -> int:
        return min(
            PER_RECEIVER[destination.kind] - self._used[destination],
            PER_ORIGIN - self._used[destination.origin, destination.urgent],
            PER_KIND[destination.kind] - self._used[destination.kind, destination.urgent],
        )

    def spend(self, destination: Destination) -> None:
        urgent = destination.urgent
        self._used.update((destination, (destination.origin, urgent), (destination.kind, urgent)))
