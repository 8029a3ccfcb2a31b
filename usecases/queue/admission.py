"""Making a new execution, and storing it in its first state."""

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import resolve
from oncegate.domain.runs import executions
from oncegate.domain.runs.causes import Cause, Start
from oncegate.domain.runs.executions import Execution, Outcome, Status, Wait
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.values import replace
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import execution_secrets, parameters, waiting


def accept(tx: Tx, job: Job, wanted: Start) -> Execution:
    """Check the parameters and make the execution, with the tenant's lock if it needs that."""
    execution = executions.accept(job, wanted, tx.now, tx.random(10))
    if execution.needs_tenant_lock and not wanted.deferred:
        tx.pools.lock(job.tenant)
    return execution


def store(
    tx: Tx, job: Job, wanted: Start, accepted: Execution, receipt: Receipt | None
) -> Execution:
    """Decide what the execution waits for, and store it. Call `completion.follow_up` next."""
    execution = _first_state(tx, job, _checked(tx, job, wanted, accepted), accepted)
    execution_secrets.add_execution(tx, job, wanted, execution, receipt)
    return execution


def _checked(tx: Tx, job: Job, wanted: Start, accepted: Execution) -> Start:
    """Refuse values that stored data rules out. A start that has no caller fails instead."""
    if not (wanted.runs and job.rules.params):
        return wanted
    given = [param for param in job.rules.params if param.name in accepted.params]
    values = resolve(given, wanted.params) if accepted.secret_params else accepted.params
    refusal = parameters.refusal(tx, job, values, sends=not accepted.is_workflow)
    if refusal and wanted.cause not in (Cause.SCHEDULE, Cause.BACKFILL, Cause.STEP):
        raise InvalidParams(refusal)
    return replace(wanted, fail=refusal) if refusal else wanted


def _first_state(tx: Tx, job: Job, wanted: Start, execution: Execution) -> Execution:
    if wanted.skip is not None:
        return execution.skip(wanted.skip, tx.now)
    if wanted.fail is not None:
        return execution.conclude(Outcome(Status.FAILED, wanted.fail), tx.now)
    if wanted.deferred and job.rules.approval is None:
        return execution.wait(Wait.TIME, tx.now, wanted.run_at or tx.now)
    return waiting.for_approval(tx, job.rules, execution)
