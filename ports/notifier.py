"""Delivering webhooks."""

from typing import Protocol

from oncegate.domain.receivers import Webhook


class Notifier(Protocol):
    def send(self, webhook: Webhook, event_id: str, payload: str, /) -> str | None:
        """Post the signed JSON once. Return None if it was taken, or else a sentence saying why."""
