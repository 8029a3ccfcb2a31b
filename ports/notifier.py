"""Sending webhooks, alerts and heartbeats."""

from typing import Protocol

from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.receivers import Receiver
from oncegate.domain.secret import Secret


class Notifier(Protocol):
    """Each call makes one attempt, which has a timeout and never raises."""

    def send(self, receiver: Receiver, event_id: str, payload: str, /) -> SendResult:
        """Send *payload*: a webhook's JSON or, to an alert receiver, an `Alert` as JSON."""

    def ping(self, url: Secret, /) -> SendResult:
        """Request the heartbeat URL, which tells an external monitor that the gate is alive."""

    def close(self) -> None:
        """End the process that sends alerts, if one was started."""
