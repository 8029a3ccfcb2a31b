"""Approving and denying executions. Every door decides through `decide`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import LocalPrincipal, Staff, covers
from oncegate.domain.errors import Conflict, Damaged, Forbidden
from oncegate.domain.jobs.approvals import Approval, Verdict, comment_line, denial
from oncegate.domain.jobs.jobs import Definition, Job
from oncegate.domain.messages import message
from oncegate.domain.paging import EVERYTHING, Page, Paging
from oncegate.domain.runs.executions import Execution, Wait
from oncegate.domain.values import Frozen, replace
from oncegate.ports.store import urgent, uses_reserve
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.queue import completion, waiting
from oncegate.usecases.runs import executions, lifecycle
from oncegate.usecases.workflows import progress, workflows

LISTED_PER_JOB = 100
"""Only the oldest requests of each job are listed, so that a flood of them hides no other job's."""


class ApprovalRequest(Frozen):
    """An execution that waits for approval, with what an approver needs to know."""

    execution: Execution
    job: Job
    """The job with its current rules."""
    definition: Definition | None
    """The definition that will run. None if it is damaged, in which case nothing can run."""
    newer_id: str | None = None
    """The job's newest request, if that is another. Only `request_of` looks for it."""

    @property
    def approval(self) -> Approval | None:
        """The job's current approval rule, so that removing an approver takes effect at once.

        If the job no longer has one, the rule in the execution's own definition applies.
        """
        pinned = self.definition.rules.approval if self.definition else None
        return self.job.rules.approval or pinned

    @property
    def job_edited(self) -> bool:
        return self.job.revision != self.execution.revision

    def obstacle(self, decider: Staff, verdict: Verdict = Verdict.APPROVE) -> str | None:
        """Return why *decider* may not give this verdict, or None.

        The caller checks their grant.
        """
        if isinstance(decider, LocalPrincipal):
            return None
        approval, name = self.approval, decider.username
        named = approval is not None and approval.names(name, decider.teams)
        if not (named and may(decider, Action.DECIDE_APPROVALS)):
            return message("not_an_approver", "You are not one of this job's approvers.")
        if verdict is Verdict.APPROVE and name in self.execution.askers:
            return message(
                "own_request",
                "Someone else must approve this, because it was asked for by you or with a "
                "token that you issued or rotated.",
            )
        return None


@urgent
@uses_reserve
def decide(
    tx: Tx, caller: Staff, execution_id: str, verdict: Verdict, comment: str | None = None
) -> Execution:
    """Approve or deny an execution. Commands and the library may decide without being in `by`.

    The execution's lock ensures that only one of several concurrent decisions takes effect.
    """
    caller, comment = authorize(tx, caller, Action.DECIDE_APPROVALS), comment_line(comment)
    seen = executions.find(tx.executions.get, caller, execution_id)
    if seen.needs_tenant_lock:
        tx.pools.lock(seen.tenant)
    # Check before locking too: the lock order below is safe only for an execution that awaits
    # approval.
    _require_undecided(tx, seen)
    old = executions.find(tx.executions.lock, caller, seen.id)
    _require_undecided(tx, old)
    job = tx.jobs.lock(old.job_id)
    # Authorize again, because access may have changed while the transaction waited for locks.
    caller = authorize(tx, caller, Action.DECIDE_APPROVALS)
    executions.find(tx.executions.get, caller, old.id)
    if obstacle := _request(tx, old, job).obstacle(caller, verdict):
        raise Forbidden(obstacle)
    if verdict is Verdict.DENY:
        new = old.withdraw(denial(caller.actor, comment), caller.actor, tx.now)
    elif job.pruned:
        new = old.withdraw(waiting.PRUNED, None, tx.now)
    else:
        new = waiting.for_time(tx, job.rules, old.approve(caller.actor, comment, tx.now))
    lifecycle.advance(tx, new)
    # For a queued execution, `advance` has superseded the older ones already.
    if not (new.status.final or new.queued):
        workflows.move_on(tx, completion.supersede(tx, new))
    facts = {"job": job.name, "comment": comment, "override": isinstance(caller, LocalPrincipal)}
    tx.audit.add(audit.event(caller, tx.now, f"execution.{verdict}", old.id, None, facts, job.id))
    return executions.find(tx.executions.get, caller, new.id)


def request_of(tx: Tx, caller: Staff, execution_id: str) -> ApprovalRequest | None:
    """Return the execution's approval request, or None if it is not waiting for approval."""
    caller = authorize(tx, caller, Action.READ_EXECUTIONS)
    execution = executions.find(tx.executions.get, caller, execution_id)
    job = tx.jobs.get(execution.tenant, execution.job_id)
    if job is None or not _is_undecided(tx, execution):
        return None
    request, newest = _request(tx, execution, job), tx.approvals.newest(job.id)
    if newest and newest.id != execution.id and _is_undecided(tx, newest):
        request = replace(request, newer_id=newest.id)
    return _shown(tx, caller, [request])[0]


def pending(tx: Tx, caller: Staff, paging: Paging) -> Page[ApprovalRequest]:
    """The requests that *caller* may approve, oldest first."""
    caller = authorize(tx, caller, Action.DECIDE_APPROVALS)
    found: list[ApprovalRequest] = []
    for job_id in tx.approvals.jobs_waiting(caller.tenant):
        job = tx.jobs.get(caller.tenant, job_id)
        if job is not None and covers(caller, job.name, job.rules.group):
            oldest = tx.approvals.waiting(job_id, LISTED_PER_JOB)
            requests = (_request(tx, each, job) for each in oldest if _is_undecided(tx, each))
            found += (each for each in requests if each.obstacle(caller) is None)
    found.sort(key=lambda each: each.execution.triggered_at)
    page = Page.cut(found, paging)
    return page.holding(_shown(tx, caller, page.records))


def _shown(tx: Tx, asker: Staff, requests: Sequence[ApprovalRequest]) -> list[ApprovalRequest]:
    definition = cache(partial(progress.definition_for, tx, asker))
    return [
        replace(
            each,
            execution=progress.as_seen_by(tx, asker, each.execution),
            definition=each.definition and definition(each.execution.revision),
        )
        for each in requests
    ]


def _request(tx: Tx, execution: Execution, job: Job) -> ApprovalRequest:
    with suppress(Damaged):
        return ApprovalRequest(execution, job, tx.jobs.definition(execution.revision))
    return ApprovalRequest(execution, job, None)


def _is_undecided(tx: Tx, execution: Execution) -> bool:
    """Whether the execution awaits approval. An expired request counts as decided at once."""
    expired = execution.due_at is None or execution.due_at <= tx.now
    return execution.waiting_for is Wait.APPROVAL and not expired


def _require_undecided(tx: Tx, execution: Execution) -> None:
    if not _is_undecided(tx, execution):
        raise Conflict(
            message(
                "not_awaiting_approval",
                "The execution is not waiting for approval. It may have been decided, or expired.",
            )
        )


def vacant_approvers(
    tx: Tx, caller: LocalPrincipal, defined: Sequence[Definition]
) -> dict[str, list[str]]:
    """For each job that needs approval, return the entries of `by` that no approver matches."""
    authorize(tx, caller, Action.MANAGE_USERS)
    guarded = [(job, job.rules.approval) for job in defined if job.rules.approval]
    users = tx.users.page(caller.tenant, EVERYTHING).records if guarded else ()
    roles, found = Action.DECIDE_APPROVALS.value.roles, {}
    for job, approval in guarded:
        able = [
            user
            for user in users
            if user.enabled and user.role in roles
            if user.grant is None or user.grant.covers(job.name, job.rules.group)
        ]
        found[job.name] = [
            entry
            for entry in approval.by
            if not any(Approval((entry,)).names(user.name, user.teams) for user in able)
        ]
    return found
