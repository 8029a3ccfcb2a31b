"""A caller's request to start a job, which makes one execution for each idempotency key."""

from collections.abc import Collection, Mapping

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import (
    LocalPrincipal,
    ServicePrincipal,
    Staff,
    key_owner,
    people_behind,
)
from oncegate.domain.errors import Conflict, InvalidKey, JobNotFound, JobNotTriggerable
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import PatternCheck, from_texts, require_matched
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.runs import secret_params
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import ExecutionSummary
from oncegate.domain.runs.idempotency import Receipt, TriggerRequest, optional_key
from oncegate.domain.values import Frozen, replace
from oncegate.ports.store import batchable
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.queue import execution_secrets
from oncegate.usecases.runs import executions, lifecycle
from oncegate.usecases.workflows import resumes

Requester = ServicePrincipal | Staff

_OF_ITS_WORKFLOW = message(
    "rerun_fan_out", "This step gets its list from its workflow, so rerun that, or a single item."
)

_INLINE_STEP = message("rerun_inline", "This step starts only through its workflow, so rerun that.")


class Triggered(Frozen):
    execution: ExecutionSummary
    replayed: bool


@batchable
def trigger(
    tx: Tx,
    caller: Requester,
    policy: Policy,
    request: TriggerRequest,
    matched: Collection[PatternCheck] = (),
) -> Triggered:
    """Start a job, or replay the execution that the request's idempotency key already made.

    Call it through `matching.write`, which supplies *matched*. The receipt, the execution and the
    audit event commit together. If two requests with one key race, the receipt's unique index fails
    one, and the store runs it again.
    """
    # Read the cause first, because `authorize` reloads the caller without it.
    cause = _cause(caller)
    caller = authorize(tx, caller, Action.START_JOBS)
    if request.despite_pause:
        authorize(tx, caller, Action.OVERRIDE_PAUSES)
    job = _granted_job(tx, caller, request.job)
    if request.key is None and isinstance(caller, ServicePrincipal):
        raise InvalidKey
    if earlier := _replay(tx, key_owner(caller), job, request):
        return Triggered(earlier, replayed=True)
    if job.pruned:
        raise JobNotFound
    if not job.enabled:
        raise JobNotTriggerable
    secret_params.refuse_as_arguments(job.rules.params, request.arguments)
    params = from_texts(job.rules.params, request.params) if request.as_text else request.params
    require_matched(job.rules.params, params, matched)
    run_at = request.later.run_at(tx.now) if request.later else None
    receipt = None
    if request.key is not None:
        ttl = job.rules.idempotency_ttl or policy.idempotency_ttl
        receipt = Receipt(key_owner(caller), request.key, request.fingerprint, ttl)
    wanted = Start(
        cause,
        caller.actor,
        params,
        run_at=run_at,
        deferred=request.deferred,
        askers=people_behind(caller),
        despite_pause=request.despite_pause,
    )
    if request.rerun is not None:
        wanted = request.rerun.applied_to(wanted)
        if wanted.resumes is not None:
            resumes.require_resumable(tx, wanted.resumes)
    execution = lifecycle.start(tx, job, wanted, receipt)
    if job.rules.overlap is not Overlap.ALLOW:
        # Check again, because access may have been revoked while this waited for the job's lock.
        authorize(tx, caller, Action.START_JOBS)
    facts: dict[str, object] = {"job": job.name}
    if request.despite_pause:
        facts["despitePause"] = True
    if isinstance(caller, ServicePrincipal):
        facts["keyId"] = caller.key_id
    tx.audit.add(audit.event(caller, tx.now, "execution.start", execution.id, None, facts, job.id))
    return Triggered(execution, replayed=False)


def trigger_deferred(
    tx: Tx,
    caller: LocalPrincipal,
    policy: Policy,
    request: TriggerRequest,
    matched: Collection[PatternCheck] = (),
) -> executions.Detail:
    """Trigger a job inside the host application's transaction.

    Returns the full detail, because no other connection can read the execution before the commit.
    """
    started = trigger(tx, caller, policy, replace(request, deferred=True), matched)
    return executions.detail(tx, caller, started.execution.id)


def startable_job(tx: Tx, caller: Requester, job: str | int) -> Job:
    return _granted_job(tx, authorize(tx, caller, Action.START_JOBS), job)


def rerun(
    tx: Tx,
    caller: Staff,
    policy: Policy,
    execution_id: str,
    key: str | None,
    only_failed: bool = False,
    secrets: Mapping[str, object] | None = None,
    despite_pause: bool = False,
    matched: Collection[PatternCheck] = (),
) -> Triggered:
    """Start the job as it is now, with the parameters and the slot of an earlier execution.

    Its secret parameters are not kept, so the caller gives them again as *secrets*.
    """
    earlier = executions.get(tx, caller, execution_id)
    if inline.workflow_of(earlier.job_name):
        raise Conflict(_INLINE_STEP)
    if earlier.fan_out and not earlier.fan_out.labels:
        raise Conflict(_OF_ITS_WORKFLOW)
    if only_failed:
        earlier.require_failed_workflow()
        # Serialize concurrent resumes, including two with the same idempotency key.
        tx.pools.lock(earlier.tenant)
    declared = startable_job(tx, caller, earlier.job_id).rules.params
    params = secret_params.for_rerun(declared, earlier.params, earlier.secret_params, secrets or {})
    request = TriggerRequest.to_rerun(earlier, params, optional_key(key), only_failed)
    return trigger(tx, caller, policy, request.overriding_pauses(despite_pause), matched)


def _granted_job(tx: Tx, asker: Requester, job: str | int) -> Job:
    if isinstance(asker, ServicePrincipal):
        return asker.grant.require(granted_jobs.lookup(tx, asker.tenant, job))
    return granted_jobs.find(tx, asker, job, pruned_too=True)


def _replay(tx: Tx, owner: str, job: Job, request: TriggerRequest) -> ExecutionSummary | None:
    """Return the execution that the request's key already made, if any.

    An expired key is deleted.
    """
    found = tx.executions.receipt(job.id, owner, request.key) if request.key else None
    if found is None:
        return None
    receipt, execution = found
    if not receipt.stands(execution, tx.now):
        tx.executions.drop_receipt(execution.id)
        return None
    execution_secrets.decrypted_receipt(tx, receipt, execution.id).require_same(request)
    return execution


def _cause(caller: Requester) -> Cause:
    return caller.cause if isinstance(caller, LocalPrincipal | ServicePrincipal) else Cause.CONSOLE
