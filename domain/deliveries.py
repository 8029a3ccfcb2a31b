"""Completion webhooks on their way out."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

from oncegate.domain.executions import ENDINGS, Execution
from oncegate.domain.instants import stamp

PAUSES = tuple(timedelta(seconds=s) for s in (2, 10, 60, 300, 1800, 7200, 18000, 36000, 36000))
IN_FLIGHT = timedelta(seconds=30)


class DeliveryStatus(StrEnum):
    PENDING = "PENDING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"


@dataclass(frozen=True, slots=True)
class Delivery:
    id: str
    """The event id, which every redelivery repeats."""
    execution_id: str
    revision: int
    webhook: int
    """Its place in the definition's `notify`."""
    origin: str
    payload: str
    due_at: datetime | None
    attempts: int = 0
    delivered_at: datetime | None = None
    error: str | None = None

    @property
    def status(self) -> DeliveryStatus:
        if self.delivered_at is not None:
            return DeliveryStatus.DELIVERED
        return DeliveryStatus.FAILED if self.due_at is None else DeliveryStatus.PENDING

    def take(self, now: datetime) -> Self:
        """Should its sender die, it falls due again by itself."""
        return replace(self, attempts=self.attempts + 1, due_at=now + IN_FLIGHT)

    def settle(self, error: str | None, now: datetime) -> Self:
        if error is None:
            return replace(self, due_at=None, delivered_at=now, error=None)
        again = now + PAUSES[self.attempts - 1] if self.attempts <= len(PAUSES) else None
        return replace(self, due_at=again, error=error)


def payload(execution: Execution) -> str:
    """No more than the service door would show."""
    data = {
        "id": execution.id,
        "jobId": execution.job_id,
        "jobName": execution.job_name,
        "jobGroup": execution.job_group,
        "triggerType": execution.trigger_type,
        "status": execution.status,
        "triggerTime": execution.triggered_at,
        "startTime": execution.started_at,
        "endTime": execution.ended_at,
        "duration": execution.duration,
        "retryCount": execution.retry_count,
    }
    kind = f"execution.{ENDINGS[execution.status]}"
    return json.dumps({"type": kind, "timestamp": execution.ended_at, "data": data}, default=stamp)
