"""The one way in which an execution starts, whatever causes it."""

from oncegate.domain.causes import Start
from oncegate.domain.executions import Execution
from oncegate.domain.idempotency import Receipt
from oncegate.domain.jobs import Job
from oncegate.ports.transaction import Tx
from oncegate.usecases import admission, workflows


def start(tx: Tx, job: Job, wanted: Start, receipt: Receipt | None = None) -> Execution:
    """Check the parameters, decide what the execution waits for, and store it."""
    execution, concerned = admission.enter(tx, job, wanted, receipt)
    if execution.ready and execution.pool is None:
        return execution
    workflows.move_on(tx, concerned)
    return tx.executions.get(execution.id) or execution
