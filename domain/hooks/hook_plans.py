"""Matching a webhook's events against subscriptions, to plan which jobs start."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Self

from oncegate.domain.errors import InvalidParams, JobNotTriggerable
from oncegate.domain.hooks.hook_deliveries import (
    MAX_STARTS,
    DeliveryOutcome,
    HookReceipt,
    Verdict,
    most_telling,
)
from oncegate.domain.hooks.providers.base import TOLERANCE, HookEvent, Memory
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import PatternCheck, Unmatched, Value, require_matched
from oncegate.domain.messages import message
from oncegate.domain.runs.secret_params import concealed, secret_names
from oncegate.domain.text import MAX_LABEL
from oncegate.domain.values import Frozen, Hidden, replace

MAX_EXPECTED = 200
"""The most characters of a job's filters that the log of a mismatch repeats."""


class PlannedStart(Frozen):
    job: Job
    params: Hidden[Mapping[str, Value]]

    @property
    def shown_params(self) -> dict[str, Value]:
        return concealed(self.params, secret_names(self.job.rules.params, self.params))

    @property
    def checks(self) -> Sequence[PatternCheck]:
        try:
            require_matched(self.job.rules.params, self.params, ())
        except Unmatched as unmatched:
            return unmatched.checks
        return ()


class Plan(Frozen):
    """What one event starts if it is new, and why it does not start the other subscribers."""

    key: bytes
    event: str | None
    memory: Memory
    starts: Sequence[PlannedStart]
    verdicts: Sequence[Verdict]
    body_key: bytes | None = None

    def after_matching(self, answers: Mapping[PatternCheck, bool]) -> Self:
        """Refuse each start with a value that failed its pattern or was not matched in time."""

        def refusal(start: PlannedStart) -> str | None:
            failed = next((each for each in start.checks if not answers.get(each)), None)
            if failed is None:
                return None
            return (failed.mismatch() if failed in answers else failed.too_slow()).detail

        return self.refusing(refusal)

    def refusing(self, refusal: Callable[[PlannedStart], str | None]) -> Self:
        """Turn each start for which *refusal* gives a reason into a verdict."""
        starts, refusals = [], []
        for start in self.starts:
            if reason := refusal(start):
                refusals.append(Verdict(DeliveryOutcome.REFUSED, start.job.name, reason))
            else:
                starts.append(start)
        return replace(self, starts=starts, verdicts=[*refusals, *self.verdicts])

    def receipt(self, hook_id: str, now: datetime, retention: timedelta) -> HookReceipt:
        lifetime = {Memory.BRIEF: TOLERANCE, Memory.RETENTION: max(retention, 2 * TOLERANCE)}
        expires_at = now + lifetime[self.memory] if self.memory in lifetime else None
        return HookReceipt(hook_id, self.key, self.event, bool(self.starts), expires_at)


_TOO_MANY_JOBS = Verdict(
    DeliveryOutcome.REFUSED,
    reason=message(
        "hook_too_many_jobs",
        "The event matches more than %(most)s jobs, so none was started.",
        most=MAX_STARTS,
    ),
)
_NO_SUBSCRIBER = Verdict(
    DeliveryOutcome.UNMATCHED,
    reason=message("hook_no_subscriber", "No job subscribes to this hook."),
)


def plan(hook: str, event: HookEvent, subscribers: Sequence[Job]) -> Plan:
    """Decide which subscribers *event* starts.

    `Plan.after_matching` applies parameter patterns later.
    """
    document = event.document
    results = [_plan_job(hook, document, job) for job in subscribers] or [_NO_SUBSCRIBER]
    starts = [each for each in results if isinstance(each, PlannedStart)]
    verdicts = [each for each in results if isinstance(each, Verdict)]
    if len(starts) > MAX_STARTS:
        starts, verdicts = [], [_TOO_MANY_JOBS]
    name, verdicts = _printable_name(event.name), list(most_telling(verdicts))
    return Plan(event.key, name, event.memory, starts, verdicts, event.body_key)


def _plan_job(hook: str, document: object, job: Job) -> PlannedStart | Verdict:
    """Plan a start from the job's first matching subscription, or return why it does not start."""
    failures = []
    for subscription in (each for each in job.rules.on if each.hook == hook):
        try:
            if failed := subscription.failed_filter(document):
                failures.append(failed)
            elif not job.enabled:
                return Verdict(DeliveryOutcome.REFUSED, job.name, JobNotTriggerable.detail)
            else:
                return PlannedStart(job, subscription.values(job.rules.params, document))
        except InvalidParams as error:
            return Verdict(DeliveryOutcome.REFUSED, job.name, error.detail)
    reason = message(
        "hook_mismatch",
        "The value at %(path)s does not match. Expected: %(expected)s.",
        path=", ".join(dict.fromkeys(repr(each.lookup.path) for each in failures)),
        expected="; ".join(dict.fromkeys(each.expected for each in failures))[:MAX_EXPECTED],
    )
    return Verdict(DeliveryOutcome.UNMATCHED, job.name, reason)


def _printable_name(name: str | None) -> str | None:
    """The sender's name for an event, made safe to store and to print."""
    return name and "".join(char if char.isprintable() else "?" for char in name[:MAX_LABEL])
