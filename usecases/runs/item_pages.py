"""Listing the items of a fan-out, including those that have no execution yet."""

import json

from oncegate.domain import filters
from oncegate.domain.access.principals import Staff
from oncegate.domain.errors import Conflict
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.runs.executions import Execution, Status
from oncegate.domain.runs.secret_params import PLACEHOLDER
from oncegate.domain.values import Frozen
from oncegate.ports.store import consistent
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import executions


class ListedItem(Frozen):
    index: int
    value: object
    """The entry of the list, with its secrets masked."""
    execution: Execution | None

    @property
    def text(self) -> str:
        return _text(self.value)


@consistent
def page(
    tx: Tx, caller: Staff, execution_id: str, paging: Paging, where: filters.Items
) -> Page[ListedItem]:
    parent = executions.identified(tx, caller, execution_id)
    if parent.status is Status.SKIPPED and parent.result and parent.rerun_of:
        parent = executions.get(tx, caller, parent.rerun_of)  # A resume kept this step.
    if parent.fan_out is None:
        raise Conflict(message("not_a_fan_out", "Only a fan-out has items."))
    statuses, everything = tx.items.statuses(parent.id), range(parent.item_count or 0)
    indexes = [each for each in everything if where.covers(statuses.get(each))]
    if where.value is not None:
        texts, sought = [*map(_text, _values(tx, parent, everything))], where.value.casefold()
        indexes = [each for each in indexes if sought in texts[each].casefold()]
    found = Page.cut(indexes[::-1] if where.sort == "newest" else indexes, paging)
    span = range(min(found.records, default=0), max(found.records, default=-1) + 1)
    values = _values(tx, parent, span)

    def listed(index: int) -> ListedItem:
        item_id = tx.items.at(parent.id, index) if index in statuses else None
        execution = tx.executions.get(item_id) if item_id else None
        return ListedItem(index, values[index - span.start], execution)

    return found.map(listed)


def _values(tx: Tx, parent: Execution, indexes: range) -> list[object]:
    if parent.fan_out and parent.fan_out.is_secret:
        return [PLACEHOLDER] * len(indexes)
    return [each.shown for each in tx.secrets.items(parent.id, indexes)]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
