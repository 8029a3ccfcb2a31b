"""Reading parts of an execution's output with a service token, where its job shares it."""

from oncegate.domain.access.authorization import Action, may
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.errors import OutputNotShared
from oncegate.domain.runs import output
from oncegate.domain.runs.executions import Execution
from oncegate.ports.store import consistent
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import executions

WINDOW = 256 * 1024


def action_of(asker: ServicePrincipal) -> Action:
    """Choose the action to authorize.

    A token that can only trigger reads only its account's output.
    """
    only_own = may(asker, Action.FOLLOW_OWN_EXECUTIONS) and not may(asker, Action.FOLLOW_EXECUTIONS)
    return Action.FOLLOW_OWN_EXECUTIONS if only_own else Action.FOLLOW_EXECUTIONS


@consistent
def read(tx: Tx, caller: ServicePrincipal, execution_id: str, offset: int) -> output.Excerpt:
    """Read about `WINDOW` bytes from *offset*.

    The excerpt is final only if nothing is left to read.
    """
    execution = _shared(tx, caller, execution_id)
    size = execution.output_size
    chunks = tx.output.window(execution.id, offset, WINDOW) if offset < size else ()
    end = min(chunks[-1].end, size) if chunks else size
    return output.excerpt(chunks, offset, end, execution.status.final and end == size)


@consistent
def tail(tx: Tx, caller: ServicePrincipal, execution_id: str, most: int) -> executions.Report:
    """Return a report with the last *most* bytes of output, after a marker for the rest."""
    execution = _shared(tx, caller, execution_id)
    size = execution.output_size
    start = max(size - most, 0)
    chunks = [
        output.Chunk(max(chunk.start, start), chunk.data[max(start - chunk.start, 0) :])
        for chunk in tx.output.since(execution.id, start)
    ]
    text = output.excerpt(chunks, 0, size, execution.status.final).text
    return executions.Report(execution, text, execution.result)


def _shared(tx: Tx, caller: ServicePrincipal, execution_id: str) -> Execution:
    action = action_of(caller)
    summary = executions.summary(tx, caller, execution_id, action)
    if action is Action.FOLLOW_OWN_EXECUTIONS:
        executions.require_own(tx, caller, execution_id)
    if not executions.is_shared(tx, summary):
        raise OutputNotShared
    return executions.find(tx.executions.get, caller, execution_id)
