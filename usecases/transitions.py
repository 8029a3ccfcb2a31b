"""How a use case changes an execution: with all that follows, up to its workflow's next steps."""

from oncegate.domain.executions import Execution
from oncegate.ports.transaction import Tx
from oncegate.usecases import completion, workflows


def advance(tx: Tx, *executions: Execution) -> None:
    workflows.move_on(tx, completion.store(tx, *executions))


def release_queued(tx: Tx, job_id: int) -> None:
    """Let the job's next queued execution go, if no other is in its way."""
    tx.jobs.lock_only(job_id)
    workflows.move_on(tx, completion.release_queued(tx, job_id))
