"""The outbox: webhooks and alerts on their way to their receivers."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.jobs.receivers import ReceiverKind
from oncegate.domain.values import Frozen, replace

PAUSES = tuple(timedelta(seconds=s) for s in (2, 10, 60, 300, 1800, 7200, 18000, 36000, 36000))
IN_FLIGHT = timedelta(seconds=30)
MAX_ANSWER = 300
MOST_TRIES = 20
"""How many of a delivery's latest tries are kept."""

GAPS = tuple(timedelta(seconds=s) for s in (2, 3, 4, 15, 30, 60))
"""The minimum pause after each message of a burst. Alerts that fall due in it form one digest."""
FEW = 3
"""Up to this many due alerts are sent separately, not as a digest, unless a burst is under way."""
MOST_DIGESTED = 500

# How many messages one process sends at once. Approval alerts are counted separately.
PER_ORIGIN = 16
PER_KIND = {ReceiverKind.WEBHOOK: 56, ReceiverKind.ALERT: 32}
PER_RECEIVER = {ReceiverKind.WEBHOOK: 8, ReceiverKind.ALERT: 1}


class DeliveryStatus(StrEnum):
    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"


class SendResult(Frozen):
    """The result of one attempt to send a delivery."""

    delivered: bool
    answer: str
    """A sentence for the operator. It holds no secret, and none of the receiver's own text."""
    gone: bool = False
    """The receiver has asked never to be sent anything again."""
    retry_after: timedelta = timedelta()


class Try(Frozen):
    time: datetime
    delivered: bool
    answer: str


class Destination(Frozen):
    kind: ReceiverKind
    origin: str
    key: str
    """Identifies the receiver's address without revealing it."""
    tenant: str | None = None
    """The tenant whose jobs the alerts concern. None for webhooks and the gate's own alerts."""
    urgent: bool = False
    """Whether the lane carries approval requests, which never queue behind other alerts."""

    @classmethod
    def of_lane(cls, kind: ReceiverKind, origin: str, lane: str) -> Self:
        key, _, rest = lane.partition(" ")
        urgency, _, tenant = rest.partition(" ")
        return cls(kind, origin, key, tenant or None, urgency == "urgent")

    @property
    def lane(self) -> str:
        """The name of the destination's queue in the outbox.

        A digest holds alerts of one lane only.
        """
        if self.tenant is None:
            return self.key
        return f"{self.key} {'urgent' if self.urgent else 'normal'} {self.tenant}"

    @property
    def paced(self) -> bool:
        return self.kind is ReceiverKind.ALERT and not self.urgent


def key_of(lane: str) -> str:
    return lane.partition(" ")[0]


class Delivery(Frozen):
    id: str
    """The event id, which every redelivery repeats."""
    event: str
    execution_id: str | None
    revision: int | None
    """The revision of the job that names the receiver. None if the setting `notify` names it."""
    position: int
    """The receiver's index in the `notify` list of that job or setting."""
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
        """Whether the alert may join a digest.

        A job's alert from an older release may not, because its tenant was not stored.
        """
        return self.destination.tenant is not None or self.revision is None

    def take(self, now: datetime) -> Self:
        """Mark the delivery as being sent.

        It is due again after `IN_FLIGHT`, in case the sender dies.
        """
        return replace(self, attempts=self.attempts + 1, updated_at=now, due_at=now + IN_FLIGHT)

    def settle(self, result: SendResult, now: datetime) -> Self:
        """Record a try, and decide whether and when there will be another."""
        answer = result.answer if len(result.answer) <= MAX_ANSWER else result.answer[:MAX_ANSWER]
        tries = (*self.tries, Try(now, result.delivered, answer))[-MOST_TRIES:]
        tried = replace(self, updated_at=now, tries=tries)
        if result.delivered:
            return replace(tried, due_at=None, delivered_at=now, error=None)
        # Give up only when the whole retry period has passed too, so that early retries do not cut
        # it short.
        spent = self.attempts > len(PAUSES) and now - self.created_at >= sum(PAUSES, timedelta())
        if result.gone or spent:
            return tried.give_up(answer, now)
        usual = PAUSES[min(self.attempts, len(PAUSES)) - 1]
        pause = max(usual, min(result.retry_after, PAUSES[-1]))
        return replace(tried, due_at=now + pause, error=answer)

    def give_up(self, error: str, now: datetime) -> Self:
        return replace(self, updated_at=now, due_at=None, error=error)

    def revive(self, now: datetime) -> Self:
        """Make a failed delivery due again. Its retry schedule continues from where it stopped."""
        return replace(self, updated_at=now, due_at=now)

    def rewind(self, now: datetime) -> Self:
        """Restart the current retry delay from *now*, after the clock has been set back."""
        due_at = self.due_at and now + (self.due_at - self.updated_at)
        return replace(self, updated_at=now, due_at=due_at)


class Budget:
    """Limits concurrent sends, so that a dead receiver delays no other."""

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
