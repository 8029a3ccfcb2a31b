"""The log of deliveries to a hook, and the receipts that detect repeated events."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Self

from oncegate.domain.messages import message
from oncegate.domain.text import MAX_LABEL
from oncegate.domain.values import Frozen

MAX_STARTS = 100
"""The most executions that one delivery may start, because they are all stored in one commit."""
MAX_REASONS = 20
LOG_LENGTH = 500


class DeliveryOutcome(StrEnum):
    """If several outcomes apply to one delivery, the first in this order is reported."""

    STARTED = "started"
    REFUSED = "refused"
    SKIPPED = "skipped"
    """The job's overlap rule skipped the execution, so nothing ran."""
    REPEAT = "repeat"
    UNMATCHED = "unmatched"


class Verdict(Frozen, rename={"execution_id": "execution"}):
    """A delivery's outcome for one job, or for all subscribed jobs if `job` is None."""

    outcome: DeliveryOutcome
    job: str | None = None
    reason: str | None = None
    execution_id: str | None = None


class HookReceipt(Frozen):
    """The record that an event has arrived, by which a repeat of it is detected."""

    hook_id: str
    key: bytes
    event: str | None
    started: bool
    expires_at: datetime | None

    def objection(self, event: str | None, now: datetime) -> str | None:
        """Return why a repeat of the event must start nothing, or None if it may start jobs.

        It may if the receipt has expired, or if the same event started nothing the first time.
        """
        if self.expires_at is not None and self.expires_at <= now:
            return None
        if self.event != event:
            return message("hook_other_event", "This body first arrived as another event.")
        if self.started:
            return message("hook_repeat", "This event has already started its jobs.")
        return None


class HookDelivery(Frozen):
    """An entry in a hook's log. It stores the event names, and nothing else from the request."""

    hook_id: str
    time: datetime
    event: str | None
    verdicts: Sequence[Verdict]

    @classmethod
    def of(
        cls, hook_id: str, now: datetime, events: Iterable[str | None], verdicts: Sequence[Verdict]
    ) -> Self:
        names = ", ".join(sorted({event for event in events if event}))
        return cls(hook_id, now, names[:MAX_LABEL] or None, most_telling(verdicts))

    @property
    def outcome(self) -> DeliveryOutcome:
        return self.verdicts[0].outcome

    @property
    def is_partial(self) -> bool:
        return POSTPONED in self.verdicts


POSTPONED = Verdict(
    DeliveryOutcome.REFUSED,
    reason=message(
        "hook_postponed",
        "One delivery starts at most %(most)s executions; the sender was asked to repeat it.",
        most=MAX_STARTS,
    ),
)


def most_telling(verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
    """Select the verdicts to log: each with an execution, and up to `MAX_REASONS` others."""
    order = list(DeliveryOutcome)
    ranked = sorted(
        dict.fromkeys(verdicts), key=lambda each: (order.index(each.outcome), each.job is not None)
    )
    dropped = set([each for each in ranked if each.execution_id is None][MAX_REASONS:])
    return [each for each in ranked if each not in dropped]
