"""The outbox, and the conditions that keep an alert from being repeated."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Protocol

from oncegate.domain.access.grants import Grant
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.alerts.deliveries import Delivery, Destination
from oncegate.domain.jobs.receivers import Receiver
from oncegate.domain.values import Frozen


class Expectation(Frozen):
    """A job that sets `expect_success_within`, or that still has a condition from when it did."""

    job_id: int
    within: timedelta | None
    """The job's `expect_success_within`.

    None if it no longer sets one, or is disabled or pruned.
    """
    awaiting: Condition | None


class Deliveries(Protocol):
    def destination(self, receiver: Receiver, /) -> Destination:
        """Return the receiver's destination.

        Its key depends on the pepper, so a rotation changes it.
        """

    def add(self, delivery: Delivery, /) -> None: ...
    def save(self, delivery: Delivery, /) -> None: ...
    def requeue(self, delivery: Delivery, /) -> None:
        """Save a delivery that is pending again, and wake the senders."""

    def lock(self, delivery_id: str, /) -> Delivery | None: ...
    def of(self, execution_id: str, /) -> Sequence[Delivery]: ...
    def waiting(self) -> Sequence[tuple[Destination, datetime]]:
        """Each destination that has pending deliveries, with its first due time, soonest first.

        The cost grows with the number of destinations, and not with their backlogs.
        """

    def take_due(self, destination: Destination, limit: int, /) -> Sequence[Delivery]: ...
    def hasten_to(self, destination: Destination, limit: int, /) -> int:
        """Make the destination's deliveries that wait for a retry due now, and return their count.

        This wakes the senders. Deliveries that are being sent are left alone.
        """

    def hasten_of(self, tenant: str, grant: Grant | None, limit: int, /) -> int:
        """Like `hasten_to`, for the deliveries of the tenant's jobs within *grant*."""

    def hasten_own(self, limit: int, /) -> int:
        """Like `hasten_to`, for the gate's own alerts."""

    def updated_after(self, time: datetime, limit: int, /) -> Sequence[str]:
        """Return the ids of the pending deliveries that were last changed after *time*."""

    def purge(self, before: datetime, limit: int, /) -> int:
        """Delete old, finished deliveries that have no execution.

        The others are deleted with theirs.
        """


class Conditions(Protocol):
    def get(self, kind: ConditionKind, subject: str, /) -> Condition | None: ...
    def lock(self, kind: ConditionKind, subject: str, /) -> Condition | None: ...
    def add(self, condition: Condition, /) -> None: ...
    def save(self, condition: Condition, /) -> None: ...
    def remove(self, condition: Condition, /) -> None: ...
    def purge(self, limit: int, /) -> int:
        """Delete conditions that have expired, except FLAPPING ones, whose end is announced."""

    def steady_jobs(self, limit: int, /) -> Sequence[int]:
        """The ids of jobs whose FLAPPING condition has expired."""

    def expectations(self, after_job_id: int, limit: int, /) -> Sequence[Expectation]:
        """Return the next batch of jobs that are expected to succeed, in order of id."""

    def watched(self) -> Sequence[tuple[str, datetime, timedelta]]:
        """The id, start time and `warn_after` of each running execution whose job sets that."""

    def expiring_tokens(self, within: timedelta, limit: int, /) -> Sequence[str]:
        """Return the key ids of active tokens that expire *within* that time and have had no alert.

        Rotated tokens are omitted, as are those whose whole lifetime is no longer than *within*.
        """
