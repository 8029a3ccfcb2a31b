"""Hooks and their deliveries, as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from oncegate.domain.hooks import hook_deliveries
from oncegate.domain.hooks.hook_deliveries import DeliveryOutcome
from oncegate.domain.hooks.hooks import HookStatus
from oncegate.domain.jobs import subscriptions
from oncegate.domain.jobs.params import Value
from oncegate.domain.lookups import Lookup
from oncegate.entrypoints.views.base import View
from oncegate.usecases.hooks.hooks import HookSummary

if TYPE_CHECKING:
    from oncegate.domain.hooks.hook_plans import Plan


class Hook(View):
    id: str
    name: str
    provider: str
    path: str
    """Where the sender posts, below the gate's address."""
    status: HookStatus
    jobs: list[str]
    """The jobs that subscribe to it, up to 100."""
    created_at: datetime
    overlap_ends_at: datetime | None
    """Until then, the previous secret works as well."""
    revoked_at: datetime | None
    last_delivery_at: datetime | None
    wrong_proofs: int
    """How many requests it has answered with 401."""
    busy_answers: int
    """How many requests it has answered with 503."""

    @classmethod
    def of(cls, summary: HookSummary, **more: Any) -> Self:
        hook = summary.hook
        return cls.copy_of(
            hook,
            jobs=list(summary.jobs),
            last_delivery_at=summary.latest.time if summary.latest else None,
            **more,
        )


class IssuedHook(Hook):
    secret: str = Field(repr=False)


class HookVerdict(View):
    """What a delivery did about one job, or about all of them if none is named."""

    job: str | None
    outcome: DeliveryOutcome
    execution_id: str | None
    reason: str | None
    """Why nothing was started."""


class HookDelivery(View):
    time: datetime
    event: str | None
    outcome: DeliveryOutcome
    verdicts: list[HookVerdict]
    """Every start, and up to 20 reasons."""


class HookResult(View):
    """What the sender is told. The reasons are only in the hook's log."""

    outcome: DeliveryOutcome
    execution_ids: list[str]

    @classmethod
    def of(cls, delivery: hook_deliveries.HookDelivery) -> Self:
        started = [each.execution_id for each in delivery.verdicts if each.execution_id]
        return cls(outcome=delivery.outcome, execution_ids=started)


class HookTrial(View):
    """What an event would do about one job."""

    event: str | None
    job: str | None
    would_start: bool
    params: dict[str, Value]
    reason: str | None

    @classmethod
    def all_of(cls, plans: Sequence["Plan"]) -> list[Self]:
        trials = []
        for plan in plans:
            trial = partial(cls, event=plan.event)
            for start in plan.starts:
                job, params = start.job.name, start.shown_params
                trials.append(trial(job=job, would_start=True, params=params, reason=None))
            for each in plan.verdicts:
                trials.append(trial(job=each.job, would_start=False, params={}, reason=each.reason))
        return trials


class Subscription(View):
    """An entry of a job's `on`, as in the job file."""

    hook: str
    when: dict[str, list[Any]]
    params: dict[str, Any]

    @classmethod
    def of(cls, subscription: subscriptions.Subscription) -> Self:
        return cls(
            hook=subscription.hook,
            when={each.lookup.path: list(map(_written, each.any_of)) for each in subscription.when},
            params={each.name: _written(each.value) for each in subscription.params},
        )


def _written(value: object) -> object:
    match value:
        case Lookup(path):
            return {"from": path}
        case subscriptions.Glob(glob):
            return {"glob": glob}
    return list(value) if isinstance(value, tuple) else value
