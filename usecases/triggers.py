"""Starting a job, once for each key."""

from dataclasses import dataclass

from oncegate.domain import audit
from oncegate.domain.access import Scope
from oncegate.domain.errors import InvalidKey, JobNotFound, JobNotTriggerable
from oncegate.domain.executions import ExecutionSummary, TriggerType
from oncegate.domain.idempotency import Receipt, TriggerRequest, optional_key
from oncegate.domain.jobs import Job
from oncegate.domain.params import from_texts
from oncegate.domain.policy import Policy
from oncegate.domain.principals import Principal, ServicePrincipal, Staff, key_owner
from oncegate.domain.rules import Overlap
from oncegate.ports.transaction import Tx
from oncegate.usecases import authentication, executions, jobs, lifecycle


@dataclass(frozen=True, slots=True)
class Triggered:
    execution: ExecutionSummary
    replayed: bool


def trigger(tx: Tx, caller: ServicePrincipal, policy: Policy, request: TriggerRequest) -> Triggered:
    job = granted_job(tx, caller, request.job)
    if request.key is None:
        raise InvalidKey
    facts = {"job": job.name, "keyId": caller.key_id}
    triggered = _once(tx, caller, policy, job, request, TriggerType.OPEN_API, facts)
    if job.rules.overlap is not Overlap.ALLOW:
        authentication.confirm_service(tx, caller)  # it may have waited for the job's lock
    return triggered


def granted_job(tx: Tx, caller: ServicePrincipal, job: str | int) -> Job:
    caller = authentication.confirm_service(tx, caller)
    caller.require(Scope.JOBS_TRIGGER)
    return caller.grant.require(jobs.lookup(tx, caller.tenant, job))


def run(tx: Tx, caller: Staff, policy: Policy, request: TriggerRequest) -> Triggered:
    authentication.confirm_staff(tx, caller)
    job = jobs.find(tx, caller.tenant, request.job, pruned_too=True)
    return _once(tx, caller, policy, job, request, TriggerType.MANUAL, {"job": job.name})


def rerun(tx: Tx, caller: Staff, policy: Policy, execution_id: str, key: str | None) -> Triggered:
    """A new execution of the job as it is now, with the parameters of an earlier one."""
    earlier = executions.get(tx, caller, execution_id)
    return run(
        tx, caller, policy, TriggerRequest.of(earlier.job_id, earlier.params, optional_key(key))
    )


def _once(
    tx: Tx,
    caller: Principal,
    policy: Policy,
    job: Job,
    request: TriggerRequest,
    trigger_type: TriggerType,
    facts: audit.Facts,
) -> Triggered:
    """Receipt, execution and audit event commit together, so there is no state in between.

    Two racing callers may both find no receipt. Its unique key then stops one, which runs again.
    """
    receipt = None
    if request.key is not None:
        owner = key_owner(caller)
        if found := tx.executions.receipt(job.id, owner, request.key):
            earlier, summary = found
            if earlier.stands(summary, tx.now):
                earlier.require_same(request)
                return Triggered(summary, replayed=True)
            tx.executions.drop_receipt(summary.id)
        ttl = job.rules.idempotency_ttl or policy.idempotency_ttl
        receipt = Receipt(owner, request.key, request.fingerprint, tx.now + ttl)
    if job.pruned:
        raise JobNotFound
    if not job.enabled:
        raise JobNotTriggerable
    given = from_texts(job.rules.params, request.params) if request.as_text else request.params
    execution = lifecycle.accept(tx, job, given, trigger_type, caller.actor)
    execution = lifecycle.enter(tx, job, execution, receipt)
    tx.audit.add(audit.event(caller, tx.now, "execution.start", execution.id, None, facts, job.id))
    return Triggered(execution, replayed=False)
