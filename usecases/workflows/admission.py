"""Storing a new execution in its first state. Only `lifecycle` and `workflows` call this."""

import secrets
from collections.abc import Mapping

from oncegate.domain.errors import Damaged, Invalid, PepperMissing
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.runs import executions
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Outcome, Status, Wait
from oncegate.domain.runs.idempotency import Receipt
from oncegate.domain.values import replace
from oncegate.domain.workflows.workflows import StepRun
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, execution_secrets, waiting
from oncegate.usecases.workflows import plans, resumes


def enter(
    tx: Tx, job: Job, wanted: Start, receipt: Receipt | None = None
) -> tuple[Execution, list[str]]:
    """Store a new execution.

    Return it, and the ids of the workflows that the caller must advance.
    """
    execution = executions.accept(job, wanted, tx.now, secrets.token_bytes(10))
    if execution.needs_tenant_lock and not wanted.deferred:
        tx.pools.lock(job.tenant)
    kept: Mapping[str, StepRun] = {}
    if execution.is_workflow and wanted.runs:
        try:
            plan, kept = plans.pin(tx, job, wanted)
            execution = replace(execution, plan=plan)
        # Record a failed execution, because raising would block the other schedules in the batch.
        except (Invalid, Damaged, PepperMissing) as error:
            if wanted.deferred:
                raise  # Storing a failure would lock the job until the host application commits.
            wanted = replace(wanted, fail=error.detail)
    execution = _first_state(tx, job, wanted, execution)
    execution_secrets.add_execution(tx, job, wanted, execution, receipt)
    plans.keep(tx, execution, kept)
    if wanted.resumes is not None:
        resumes.join_line(tx, execution, wanted)
    return execution, [] if execution.ready else completion.follow_up(tx, execution)


def _first_state(tx: Tx, job: Job, wanted: Start, execution: Execution) -> Execution:
    if wanted.skip is not None:
        return execution.skip(wanted.skip, tx.now)
    if wanted.fail is not None:
        return execution.conclude(Outcome(Status.FAILED, wanted.fail), tx.now)
    if wanted.deferred and job.rules.approval is None:
        return execution.wait(Wait.TIME, tx.now, wanted.run_at or tx.now)
    return waiting.for_approval(tx, job.rules, execution)
