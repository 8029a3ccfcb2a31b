"""The outbox: webhooks and alerts on their way to their receivers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.receivers import ReceiverKind

PAUSES = tuple(timedelta(seconds=s) for s in (2, 10, 60, 300, 1800, 7200, 18000, 36000, 36000))
IN_FLIGHT = timedelta(seconds=30)
MAX_ANSWER = 300

# How many deliveries one process sends at once. Each alert takes a process of its own.
PER_ORIGIN = 16
PER_KIND = {ReceiverKind.WEBHOOK: 56, ReceiverKind.ALERT: 8}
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

    def take(self, now: datetime) -> Self:
        """Hand it to a sender. If the sender dies, it falls due again by itself."""
        return replace(self, attempts=self.attempts + 1, updated_at=now, due_at=now + IN_FLIGHT)

    def settle(self, result: SendResult, now: datetime) -> Self:
        """Record a try, and decide whether and when there will be another."""
        answer = result.answer if len(result.answer) <= MAX_ANSWER else result.answer[:MAX_ANSWER]
        tries = (*self.tries, Try(now, result.delivered, answer))
        tried = replace(self, updated_at=now, tries=tries)
        if result.delivered:
            return replace(tried, due_at=None, delivered_at=now, error=None)
        if result.gone or self.attempts > len(PAUSES):
            return tried.give_up(answer, now)
        pause = max(PAUSES[self.attempts - 1], min(result.retry_after, PAUSES[-1]))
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
        self._used: Counter[Destination | ReceiverKind | str] = Counter()
        for destination in sending:
            self.spend(destination)

    def room(self, destination: Destination) -> int:
        return min(
            PER_RECEIVER[destination.kind] - self._used[destination],
            PER_ORIGIN - self._used[destination.origin],
            PER_KIND[destination.kind] - self._used[destination.kind],
        )

    def spend(self, destination: Destination) -> None:
        self._used.update((destination, destination.origin, destination.kind))
