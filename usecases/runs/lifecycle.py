"""How every use case starts or changes an execution, with all that follows in the same commit."""

from oncegate.domain.jobs.jobs import Job
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution
from oncegate.domain.runs.idempotency import Receipt
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion
from oncegate.usecases.workflows import plans, workflows


def start(tx: Tx, job: Job, wanted: Start, receipt: Receipt | None = None) -> Execution:
    """Check the parameters, decide what the execution waits for, and store it."""
    execution, affected = plans.admit(tx, job, wanted, receipt)
    if execution.ready and execution.pool is None:
        return execution
    workflows.move_on(tx, affected)
    return tx.executions.get(execution.id) or execution


def advance(tx: Tx, *executions: Execution) -> None:
    workflows.move_on(tx, completion.store(tx, *executions))


def release_queued(tx: Tx, job_id: int) -> None:
    """Release the job's next queued execution, unless another is active."""
    tx.jobs.lock_only(job_id)
    workflows.move_on(tx, completion.release_queued(tx, job_id))
