"""Processing an authenticated webhook: deciding which jobs it starts, and starting each once.

The body is parsed and matched outside any transaction. One commit then stores the receipts, the
executions and the log entry.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import HookPrincipal, LocalPrincipal
from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.hooks import hook_plans
from oncegate.domain.hooks.hook_deliveries import (
    LOG_LENGTH,
    MAX_STARTS,
    POSTPONED,
    DeliveryOutcome,
    HookDelivery,
    HookReceipt,
    Verdict,
)
from oncegate.domain.hooks.hook_plans import Plan, PlannedStart
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.hooks.providers.base import HookEvent, Memory, Post
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.paging import MOST
from oncegate.domain.policy import Policy
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Status
from oncegate.domain.values import Frozen, replace
from oncegate.ports.patterns import Patterns
from oncegate.ports.store import Store, batchable
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.hooks import hooks
from oncegate.usecases.queue import parameters
from oncegate.usecases.runs import lifecycle

SMALL_BODY = 64 * 1024
FEW_JOBS = 8


class Received(Frozen):
    delivery: HookDelivery
    reply: str | None
    """The response body, for a provider that requires a particular one."""


class _Outdated(Exception):
    """A job was changed after the delivery had been matched against it."""


async def receive(
    store: Store,
    patterns: Patterns,
    off_loop: Callable[[Callable[[], Received]], Awaitable[Received]],
    caller: HookPrincipal,
    policy: Policy,
    post: Post,
) -> Received:
    """Process a delivery, on the event loop if it is small and simple, or else *off_loop*."""
    if len(post.body) <= SMALL_BODY:
        jobs = await store.peek(_subscribers, caller, FEW_JOBS + 1)
        provider = PROVIDERS[caller.provider]
        with suppress(Invalid, _Outdated):
            if len(jobs) <= FEW_JOBS and len(events := provider.events(post)) == 1:
                plan = hook_plans.plan(caller.name, events[0], jobs)
                if not any(start.checks for start in plan.starts):
                    delivery = await store.write_async(_record, caller, policy, [plan])
                    return Received(delivery, provider.reply(events))
    return await off_loop(partial(_receive, store, patterns, caller, policy, post))


def rehearse(
    store: Store,
    patterns: Patterns,
    caller: LocalPrincipal,
    name: str,
    body: bytes,
    event: str | None,
) -> Sequence[Plan]:
    """Dry-run a delivery: return what *body* would start, without authenticating or storing it."""
    hook = store.read(hooks.show, caller, name).hook
    provider = PROVIDERS[hook.provider]
    events = provider.events(Post((), body))
    if event is not None:
        events = [HookEvent(each.key, event, each.data) for each in events]
    elif provider.event_header:
        raise Invalid("This provider sends the event's name in a header; give it with --event.")
    jobs = store.read(lambda tx: tx.jobs.subscribers(hook.tenant, hook.name, MOST))
    return store.read(_checked, _plans(patterns, hook.name, events, jobs))


def _receive(
    store: Store, patterns: Patterns, caller: HookPrincipal, policy: Policy, post: Post
) -> Received:
    provider = PROVIDERS[caller.provider]
    try:
        events = provider.events(post)
    except Invalid as error:
        return Received(store.write(_record_unreadable, caller, error.detail), provider.reply(()))
    while True:
        plans = _plans(patterns, caller.name, events, store.read(_subscribers, caller, MOST))
        with suppress(_Outdated):
            return Received(store.write(_record, caller, policy, plans), provider.reply(events))


def _subscribers(tx: Tx, sender: HookPrincipal, limit: int) -> Sequence[Job]:
    return tx.jobs.subscribers(sender.tenant, sender.name, limit)


def _plans(
    patterns: Patterns, hook: str, events: Sequence[HookEvent], jobs: Sequence[Job]
) -> Sequence[Plan]:
    """Plan each event, and match all of their values against patterns under one time limit."""
    plans = [hook_plans.plan(hook, event, jobs) for event in events]
    wanted = (check for plan in plans for start in plan.starts for check in start.checks)
    checks = list(dict.fromkeys(wanted))
    answers = dict(zip(checks, patterns.match(checks), strict=False)) if checks else {}
    return [plan.after_matching(answers) for plan in plans]


def _checked(tx: Tx, plans: Sequence[Plan]) -> list[Plan]:
    def refusal(start: PlannedStart) -> str | None:
        return parameters.refusal(tx, start.job, start.params)

    return [plan.refusing(refusal) for plan in plans]


@batchable
def _record(tx: Tx, caller: HookPrincipal, policy: Policy, plans: Sequence[Plan]) -> HookDelivery:
    """Store a delivery's receipts, executions and log entry.

    If two copies of an event race, the receipt's unique key fails one, and the store runs it again.
    """
    authorize(tx, caller, Action.DELIVER_EVENTS)
    plans = _checked(tx, plans)
    verdicts: list[Verdict] = []
    due: list[PlannedStart] = []
    for plan in sorted(plans, key=lambda plan: plan.key):  # A fixed lock order prevents deadlocks.
        renamed = _tie_body_to_event(tx, caller.hook_id, plan)
        earlier = tx.hook_deliveries.lock_receipt(caller.hook_id, plan.key)
        if objection := renamed or (earlier and earlier.objection(plan.event, tx.now)):
            verdicts.append(Verdict(DeliveryOutcome.REPEAT, reason=objection))
        elif len(due) + len(plan.starts) > MAX_STARTS:
            verdicts.append(POSTPONED)
        else:
            due += plan.starts
            verdicts += plan.verdicts
            receipt = plan.receipt(caller.hook_id, tx.now, policy.record_retention)
            if earlier:
                tx.hook_deliveries.save_receipt(receipt)
            elif plan.starts or plan.memory is Memory.LASTING:
                tx.hook_deliveries.add_receipt(receipt)
    # Follow the usual lock order: the tenant's pools first, then the jobs by id.
    if any(start.job.rules.pool for start in due):
        tx.pools.lock(caller.tenant)
    verdicts += [_start(tx, caller, each) for each in sorted(due, key=lambda each: each.job.id)]
    # Check again, because the hook may have been revoked while this waited for locks.
    authorize(tx, caller, Action.DELIVER_EVENTS)
    events = [plan.event for plan in plans]
    return _log(tx, caller, HookDelivery.of(caller.hook_id, tx.now, events, verdicts))


def _tie_body_to_event(tx: Tx, hook_id: str, plan: Plan) -> str | None:
    """Record a recurring body's event name. Return a refusal if it first had another."""
    if plan.body_key is None:
        return None
    if first := tx.hook_deliveries.lock_receipt(hook_id, plan.body_key):
        return replace(first, started=False).objection(plan.event, tx.now)
    tx.hook_deliveries.add_receipt(HookReceipt(hook_id, plan.body_key, plan.event, False, None))
    return None


def _record_unreadable(tx: Tx, caller: HookPrincipal, reason: str) -> HookDelivery:
    authorize(tx, caller, Action.DELIVER_EVENTS)
    verdict = Verdict(DeliveryOutcome.REFUSED, reason=reason)
    return _log(tx, caller, HookDelivery(caller.hook_id, tx.now, None, [verdict]))


def _start(tx: Tx, sender: HookPrincipal, planned: PlannedStart) -> Verdict:
    job = tx.jobs.get(sender.tenant, planned.job.id)
    if job is None or job.revision != planned.job.revision or job.pruned or not job.enabled:
        raise _Outdated
    try:
        execution = lifecycle.start(tx, job, Start(Cause.HOOK, sender.actor, planned.params))
    except InvalidParams:  # Its choices have changed since `_checked` read them.
        raise _Outdated from None
    facts = {"job": job.name, "hookId": sender.hook_id}
    tx.audit.add(audit.event(sender, tx.now, "execution.start", execution.id, None, facts, job.id))
    if execution.status is Status.SKIPPED:
        return Verdict(DeliveryOutcome.SKIPPED, job.name, execution.reason, execution.id)
    return Verdict(DeliveryOutcome.STARTED, job.name, execution_id=execution.id)


def _log(tx: Tx, sender: HookPrincipal, delivery: HookDelivery) -> HookDelivery:
    hooks.note_use(tx, sender)
    tx.hook_deliveries.add(delivery, LOG_LENGTH)
    return delivery
