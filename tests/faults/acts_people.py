"""The acts of roles and approval."""

from unittest.mock import patch

from oncegate.domain.access.grants import Grant, Role
from oncegate.domain.alerts.conditions import FLAPS, Condition, ConditionKind
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.receivers import AlertReceiver, EventType, Webhook
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.queue.turns import Turns
from oncegate.domain.secret import Secret
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.jobs import history, receivers, sources, start_rights
from oncegate.usecases.people import users
from oncegate.usecases.runs import approvals, executions
from oncegate.usecases.upkeep import monitoring
from oncegate.usecases.workers import attempts
from tests.support.driver import WORKER, Notifier, definition
from tests.support.people import person

APPROVAL = Approval(("team:sre",))


def furnish(w):
    w.job("guarded", group="careful", approval=APPROVAL, pool="db")
    w.sam = person(w, "sam", groups=["careful"], teams=["sre"])
    w.request = w.run("guarded")
    w.job("tightened")
    w.unapproved = w.run("tightened")
    w.job("tightened", approval=APPROVAL)
    w.job(
        "unheard",
        notify=[
            Webhook(Secret("https://down.invalid"), "HOOK_SECRET", frozenset({EventType.CANCELLED}))
        ],
    )
    w.unheard = w.cancel(w.run("unheard"))
    [delivery] = w.detail(w.unheard).deliveries
    w.write(lambda tx: tx.deliveries.save(delivery.give_up("It answered 502.", tx.now)))
    [paused] = w.detail(w.cancel(w.run("unheard"))).deliveries
    refused, now = SendResult(False, "It answered 502."), w.runtime.now()
    w.write(lambda tx: tx.deliveries.save(paused.take(now).settle(refused, now)))
    steady = Condition(ConditionKind.FLAPPING, str(w.stored_job().id), now, FLAPS, None, now)
    w.write(lambda tx: tx.conditions.add(steady))


def hold_back(tx, w):
    with patch.object(attempts.backlogs, "takeable", lambda *_: iter([(w.unapproved, Turns())])):
        attempts.claim_next(tx, WORKER, w.policy)


READS = {
    "list granted executions": lambda w: w.read(executions.page, w.sam, EVERYTHING),
    "list requests": lambda w: w.read(approvals.pending, w.sam, EVERYTHING),
    "find vacant approvers": lambda w: w.read(
        approvals.vacant_approvers, w.local_caller, [definition("guarded", approval=APPROVAL)]
    ),
    "show a request": lambda w: w.read(approvals.request_of, w.sam, w.request.id),
    "list receivers": lambda w: w.read(receivers.last_tried, w.ada, "unheard", 30),
    "show deliveries": lambda w: w.detail(w.unheard),
    "send the gate's own samples": lambda w: receivers.try_own(
        w.store, Notifier(), w.local_caller, [AlertReceiver(Secret("json://a.invalid"))]
    ),
    "show a job's history": lambda w: w.read(history.of_job, w.ada, "report"),
    "find a source's path": lambda w: w.read(sources.last_path, w.local_caller, "jobs.toml"),
    "update a configured grant": lambda w: w.read(
        granted_jobs.with_present_names, "default", Grant.of(["report"], [])
    ),
    "find revoked hooks": lambda w: w.read(start_rights.revoked_hooks, w.ada, "report"),
    "list starters": lambda w: w.read(start_rights.of_job, w.ada, "report"),
}

WRITES = {
    "change a role": lambda w: w.write(
        users.update, w.local_caller, "sam", users.UserSpec(Role.VIEWER, jobs=["report"])
    ),
    "approve": lambda w: w.write(approvals.decide, w.sam, w.request.id, Verdict.APPROVE),
    "deny": lambda w: w.write(approvals.decide, w.sam, w.request.id, Verdict.DENY, "Not today."),
    "redeliver": lambda w: w.write(executions.redeliver, w.ada, w.unheard.id),
    "send now": lambda w: w.write(receivers.send_now, w.local_caller),
    "end flapping": lambda w: monitoring.check_flapping(w.store),
    "hold back at a claim": lambda w: w.write(hold_back, w),
}
