"""The one way in which an execution starts, whatever causes it."""

import secrets

from oncegate.domain import executions
from oncegate.domain.causes import Start
from oncegate.domain.executions import Execution, Wait
from oncegate.domain.idempotency import Receipt
from oncegate.domain.jobs import Job
from oncegate.ports.transaction import Tx
from oncegate.usecases import completion, waiting


def start(tx: Tx, job: Job, wanted: Start, receipt: Receipt | None = None) -> Execution:
    """Check the parameters, decide what the execution waits for, and store it."""
    execution = executions.accept(job, wanted, tx.now, secrets.token_bytes(10))
    if execution.pool is not None and not wanted.deferred:
        tx.pools.lock(job.tenant)
    if wanted.skip is not None:
        execution = execution.skip(wanted.skip, tx.now)
    elif wanted.deferred and job.rules.approval is None:
        execution = execution.wait(Wait.TIME, tx.now, wanted.run_at or tx.now)
    else:
        execution = waiting.for_approval(tx, job.rules, execution)
    tx.executions.add(execution, receipt)
    if execution.ready:
        return execution
    completion.follow_up(tx, execution)
    return tx.executions.get(execution.id) or execution
