"""Receivers and deliveries, as callers see them."""

from datetime import datetime
from typing import Self

from oncegate.domain.alerts import deliveries
from oncegate.domain.jobs import receivers
from oncegate.domain.jobs.receivers import EventType, ReceiverKind
from oncegate.entrypoints.views.base import View


class Webhook(View):
    """An entry of a job's `notify`: a signed webhook, or a receiver of alerts."""

    url: str
    """Its origin only. For alerts, the Apprise scheme, or where the URL is read from."""
    secret_env: str
    """The variable that holds the signing key. Empty for alerts, which are not signed."""
    on: list[EventType]
    kind: ReceiverKind = ReceiverKind.WEBHOOK
    output: bool = False
    """Whether its alerts include the end of the output."""
    name: str | None = None

    @classmethod
    def of(cls, receiver: receivers.Receiver) -> Self:
        return cls.copy_of(
            receiver,
            url=receiver.origin,
            secret_env=receiver.secret_env if isinstance(receiver, receivers.Webhook) else "",
            on=sorted(receiver.on),
            output=isinstance(receiver, receivers.AlertReceiver) and receiver.output,
        )


class DeliveryTry(View):
    time: datetime
    delivered: bool
    answer: str


class Delivery(View):
    id: str
    origin: str
    status: deliveries.DeliveryStatus
    attempts: int
    due_at: datetime | None
    delivered_at: datetime | None
    error: str | None
    kind: ReceiverKind
    event: str
    position: int
    """The receiver's place in the job's `notify`, counted from 0."""
    tries: list[DeliveryTry]
    """Oldest first. A try that was cut off by the death of its worker is not among them."""
    name: str | None = None
    """The receiver's name, as it was when the job ran."""


class SampleResult(View):
    """What came of sending a sample to one receiver."""

    origin: str
    kind: ReceiverKind
    delivered: bool
    answer: str
    name: str | None = None

    @classmethod
    def of(cls, receiver: receivers.Receiver, result: deliveries.SendResult) -> Self:
        return cls.copy_of(receiver, delivered=result.delivered, answer=result.answer)


class Released(View):
    count: int
    """How many deliveries waited for a retry and are now due."""
