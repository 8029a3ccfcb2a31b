"""The one place where an execution ends, whatever ends it."""

from oncegate.domain.executions import Execution
from oncegate.ports.transaction import Tx
from oncegate.usecases import deliveries, waiting


def advance(tx: Tx, execution: Execution) -> None:
    """Store a change of an execution, with all that follows if the change has ended it."""
    tx.executions.save(execution)
    if execution.status.final:
        on_finished(tx, execution)


def on_finished(tx: Tx, execution: Execution) -> None:
    """Announce the end, count it, and let go what waited for it, all in the same commit."""
    # Whatever the job's policy was when this one was accepted, another may be queuing right now.
    tx.jobs.lock_only(execution.job_id)
    deliveries.announce(tx, execution)
    tx.totals.add(execution)
    waiting.release_queued(tx, execution.job_id)
