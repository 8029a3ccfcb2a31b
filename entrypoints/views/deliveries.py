"""Receivers and deliveries, as callers see them."""

from datetime import datetime
from typing import Self

from oncegate.domain import deliveries, receivers, targets
from oncegate.domain.receivers import Ending
from oncegate.entrypoints.views.base import View


class Webhook(View):
    url: str
    """Its origin only."""
    secret_env: str
    on: list[Ending]

    @classmethod
    def of(cls, hook: receivers.Webhook) -> Self:
        return cls(url=targets.origin(hook.url), secret_env=hook.secret_env, on=sorted(hook.on))


class Delivery(View):
    id: str
    origin: str
    status: deliveries.DeliveryStatus
    attempts: int
    due_at: datetime | None
    delivered_at: datetime | None
    error: str | None
