"""Finding the problems that the overview lists, among what the asker may see."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import PERSON, Staff, covers
from oncegate.domain.hooks.hook_deliveries import HookDelivery
from oncegate.domain.jobs import inline
from oncegate.domain.messages import message
from oncegate.domain.paging import Paging
from oncegate.domain.policy import Policy
from oncegate.domain.runs.executions import Status
from oncegate.domain.upkeep.overview import REACH, AttentionItem, AttentionKind, Subject
from oncegate.ports.repositories.upkeep import FailedDelivery
from oncegate.ports.transaction import Tx
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.queue import live_workers
from oncegate.usecases.runs import approvals
from oncegate.usecases.upkeep import monitoring
from oncegate.usecases.workers import workers
from oncegate.usecases.workflows import progress

LISTED = 10
"""How many problems of one kind are shown. One more is read, to tell whether the list is cut."""

DELIVERIES_READ = 200
"""How many failed deliveries are read to find the failing receivers. One receiver can have many."""


def find(
    tx: Tx, asker: Staff, policy: Policy, own_tenant: str
) -> tuple[list[AttentionItem], list[AttentionKind]]:
    """Return the problems to list, and the kinds whose lists were truncated.

    Only the admins of *own_tenant*, the gate's own tenant, see failures of the gate's own alerts.
    """
    failed = _failed_deliveries(tx, asker, own_tenant)
    found = [
        *_without_worker(tx, asker, policy),
        *_failing_jobs(tx, asker),
        *_overdue(tx, asker),
        *_stuck(tx, asker),
        *_slow(tx, asker),
        *_awaiting_approval(tx, asker),
        *_undelivered(tx, failed),
        *_failing_hooks(tx, asker),
        *sorted(
            [*_expiring_tokens(tx, asker), *_expiring_secrets(tx, asker)],
            key=lambda each: each.time or tx.now,
        ),
        *_tokens_of_disabled_issuers(tx, asker),
    ]
    listed: list[AttentionItem] = []
    cut = []
    for kind in AttentionKind:
        of_kind = [each for each in found if each.kind is kind]
        listed += of_kind[:LISTED]
        unread = kind is AttentionKind.DELIVERY and len(failed) > DELIVERIES_READ
        if unread or len(of_kind) > LISTED:
            cut.append(kind)
    return listed, cut


def _without_worker(tx: Tx, asker: Staff, policy: Policy) -> Iterator[AttentionItem]:
    # Skip this under Celery, where the application's own workers do not report their presence.
    for head in () if policy.brokered else workers.unserved(tx):
        if head.backlog.tenant == asker.tenant and covers(asker, head.job_name, head.job_group):
            text = message("concern_unserved", "It has work that no live worker can run.")
            if labels := head.backlog.placement.labels:
                text = message(
                    "concern_unlabelled",
                    "It has work that no live worker can run. It needs one labelled %(labels)s.",
                    labels=", ".join(map(repr, labels)),
                )
            yield AttentionItem(AttentionKind.NO_WORKER, head.job_name, text)
    for job_id in tx.overview.next_to_fire(asker.tenant, asker.grant, LISTED + 1):
        job = tx.jobs.get(asker.tenant, job_id)
        if job and job.next_fire_at and tx.now - job.next_fire_at > monitoring.STALLED:
            text = message("concern_unscheduled", "It is due, but no worker is firing schedules.")
            yield AttentionItem(AttentionKind.NO_WORKER, job.name, text, job.next_fire_at)


def _failing_jobs(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    search = partial(tx.overview.failing_jobs, asker.tenant, asker.grant, LISTED + 1)
    for failing in *search(missed=False), *search(missed=True):
        kept = tx.executions.summary(failing.execution_id) if failing.execution_id else None
        kind, text = AttentionKind.FAILING, message("concern_failed", "Its last run failed.")
        if failing.status is Status.SKIPPED:
            kind, text = (
                AttentionKind.MISSED,
                message("concern_missed", "Its last slot was missed."),
            )
        elif failing.count > 1:
            text = message(
                "concern_failing",
                "%(count)s runs in a row have not succeeded.",
                count=failing.count,
            )
        workflow = progress.outermost(tx, asker, kept) if kept else None
        yield AttentionItem(
            kind,
            failing.job_name,
            text,
            failing.time,
            kept.id if kept else None,
            related_job=workflow.job_name if workflow else None,
        )


def _overdue(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    text = message("concern_overdue", "It has not succeeded within the time that is expected.")
    for name, since in tx.overview.overdue(asker.tenant, asker.grant, LISTED + 1):
        yield AttentionItem(AttentionKind.MISSED, name, text, since)


def _stuck(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    claimants = (each.claimant for each in live_workers.alive(tx))
    alive = (each for each in claimants if each.tenant == asker.tenant or not each.enrolled)
    for job_id, worker in sorted({(job, each.name) for each in alive for job in each.stuck_jobs}):
        job = tx.jobs.get(asker.tenant, job_id)
        if job is not None and covers(asker, job.name, job.rules.group):
            text = message(
                "concern_stuck",
                "Its function does not stop; restart the worker %(worker)s, or isolate the job.",
                worker=worker,
            )
            yield AttentionItem(AttentionKind.STUCK, inline.owner(job.name), text)


def _slow(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    text = message("concern_slow", "It is running for longer than it should.")
    for each in filter(None, map(tx.executions.summary, monitoring.slow_executions(tx))):
        if each.tenant == asker.tenant and covers(asker, each.job_name, each.job_group):
            yield AttentionItem(AttentionKind.SLOW, each.job_name, text, each.started_at, each.id)


def _awaiting_approval(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    if may(asker, Action.DECIDE_APPROVALS):
        for request in approvals.pending(tx, asker, Paging(size=LISTED + 1)).records:
            each = request.execution
            text = message("concern_approval", "%(actor)s asks to run it.", actor=each.actor)
            yield AttentionItem(
                AttentionKind.APPROVAL, each.job_name, text, each.triggered_at, each.id
            )


def _failed_deliveries(tx: Tx, asker: Staff, own_tenant: str) -> list[FailedDelivery]:
    since, search = tx.now - REACH, tx.overview.failed_deliveries
    found = [*search(asker.tenant, asker.grant, since, DELIVERIES_READ + 1)]
    if asker.tenant == own_tenant and may(asker, Action.READ_WORKERS):
        found += search(None, None, since, DELIVERIES_READ + 1)
    return found


def _undelivered(tx: Tx, failed: Sequence[FailedDelivery]) -> Iterator[AttentionItem]:
    newest: dict[tuple[str | None, str], FailedDelivery] = {}
    for each in failed:
        newest.setdefault((each.job_name, each.receiver_key), each)
    for each in islice(newest.values(), LISTED + 1):
        text = message(
            "concern_delivery",
            "Sending to %(receiver)s failed: %(error)s",
            receiver=deliveries.receiver_name(tx, each.revision, each.position) or each.origin,
            error=each.error,
        )
        subject, about = (
            each.job_name or each.origin,
            Subject.JOB if each.job_name else Subject.RECEIVER,
        )
        yield AttentionItem(
            AttentionKind.DELIVERY, subject, text, each.time, each.execution_id, about=about
        )


def _failing_hooks(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    if may(asker, Action.READ_HOOKS):
        refusals = tx.hook_deliveries.standing_refusals(asker.tenant)
        yield from islice(filter(None, map(partial(_refusal, tx), refusals)), LISTED + 1)


def _refusal(tx: Tx, delivery: HookDelivery) -> AttentionItem | None:
    """A job's refusal is no longer a problem once the job has left the hook."""
    hook, verdict = tx.hooks.get(delivery.hook_id), delivery.verdicts[0]
    if hook is None:
        return None
    if verdict.job is not None:
        job = tx.jobs.get(hook.tenant, verdict.job)
        if job is None or job.pruned or all(each.hook != hook.name for each in job.rules.on):
            return None
    return AttentionItem(
        AttentionKind.HOOK,
        hook.name,
        verdict.reason or "",
        delivery.time,
        id=hook.id,
        about=Subject.HOOK,
        related_job=verdict.job,
    )


def _expiring_tokens(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    if may(asker, Action.READ_TOKENS):
        until = tx.now + monitoring.EXPIRY_NOTICE
        key_ids = tx.overview.expiring_tokens(asker.tenant, until, LISTED + 1)
        for token in filter(None, map(tx.tokens.get, key_ids)):
            text = message(
                "concern_expiring", "The token %(prefix)s expires soon.", prefix=token.prefix
            )
            yield AttentionItem(
                AttentionKind.EXPIRING,
                token.account,
                text,
                token.expires_at,
                id=token.key_id,
                about=Subject.TOKEN,
            )


def _tokens_of_disabled_issuers(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    if may(asker, Action.READ_TOKENS):
        for token in tx.tokens.of_disabled_issuers(asker.tenant, LISTED + 1):
            text = message(
                "concern_issuer_disabled",
                "The token %(prefix)s was issued by %(name)s, who is disabled; rotate it.",
                prefix=token.prefix,
                name=(token.issued_by or "").removeprefix(PERSON),
            )
            kind = AttentionKind.ISSUER_DISABLED
            yield AttentionItem(kind, token.account, text, id=token.key_id, about=Subject.TOKEN)


def _expiring_secrets(tx: Tx, asker: Staff) -> Iterator[AttentionItem]:
    if may(asker, Action.READ_HOOKS):
        until = tx.now + monitoring.EXPIRY_NOTICE
        ids = tx.overview.expiring_secrets(asker.tenant, until, LISTED + 1)
        text = message(
            "concern_old_secret",
            "The hook's old secret expires soon, and its sender has not used the new one yet.",
        )
        for hook in filter(None, map(tx.hooks.get, ids)):
            yield AttentionItem(
                AttentionKind.EXPIRING,
                hook.name,
                text,
                hook.overlap_ends_at,
                id=hook.id,
                about=Subject.HOOK,
            )
