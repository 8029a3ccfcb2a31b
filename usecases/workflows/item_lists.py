"""The stored list of a fan-out, and the earlier fan-outs that a resume goes on from."""

from collections.abc import Iterator, Sequence

from oncegate.domain.errors import Conflict, InvalidParams
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Execution
from oncegate.domain.runs.items import Item
from oncegate.domain.values import replace
from oncegate.domain.workflows import fan_outs
from oncegate.ports.transaction import Tx
from oncegate.usecases.workflows import resumes

_OTHER_LENGTH = message(
    "items_other_length", "A resume needs the same secret list, but this one has another length."
)


def continued(tx: Tx, resumed_id: str) -> Execution | None:
    """Return the latest fan-out that has a list, in the line of resumes of *resumed_id*."""
    latest = resumes.run_to_continue(tx, resumed_id)
    line = (latest, *earlier_runs(tx, latest)) if latest.fan_out else ()
    return next((each for each in line if each.item_count is not None), None)


def earlier_runs(tx: Tx, fan_out: Execution) -> Iterator[Execution]:
    """Yield the fan-outs that this one resumes, newest first, as far as they hold its items.

    A resume that was stopped has not copied every success, so those stay with the run before it.
    """
    while fan_out.plan and fan_out.plan.continues:
        if tx.items.next_index(fan_out.id) == fan_out.item_count:
            return
        # Lock the run, because if retention deleted it now, its items would run again.
        if (earlier := tx.executions.lock(fan_out.plan.continues)) is None:
            raise Conflict(resumes.GONE)
        yield (fan_out := earlier)


def of_resume(tx: Tx, earlier: Execution, given: Sequence[Item] | None) -> Sequence[Item]:
    """The list that *earlier* stored. A secret list was erased, so it must be *given* again."""
    if not (earlier.fan_out and earlier.fan_out.is_secret):
        return tx.secrets.items(earlier.id, range(earlier.item_count or 0))
    if given is None or len(given) != earlier.item_count:
        raise InvalidParams(_OTHER_LENGTH)
    return given


def reserve(tx: Tx, parent_id: str | None, count: int) -> None:
    """Count new items toward the limit of the outermost fan-out above them, if there is one."""
    outermost = None
    while parent_id and (parent := tx.executions.get(parent_id)):
        outermost, parent_id = parent if parent.fan_out else outermost, parent.parent_id
    if outermost is None:
        fan_outs.require_room(count)
    else:
        nested = tx.items.nested(outermost.id) + count
        fan_outs.require_room((outermost.item_count or 0) + nested)
        tx.items.set_nested(outermost.id, nested)


def store(tx: Tx, fan_out: Execution, items: Sequence[Item]) -> Execution:
    tx.budget.spend(0, rows_read=len(items))
    tx.secrets.add_items(fan_out.id, items)
    tx.items.set_count(fan_out.id, len(items))
    return replace(fan_out, item_count=len(items))
