"""The items of fan-outs. No query that an item's end needs reads the other items."""

from collections.abc import Iterator, Mapping

from sqlalchemy import exists, func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.runs import RESULT, execution_secrets, executions
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.runs.executions import Status
from oncegate.ports.repositories.workflows import ItemResult

c, s = executions.c, execution_secrets.c

_RESULTS_PER_QUERY = 100
_ITEMS = c.parent_id == arg("id"), c.item.is_not(None)
_AT = Statement(sql.pinned(select(c.id).where(*_ITEMS), c.item, number("index")))
_LAST = Statement(select(c.item).where(*_ITEMS).order_by(c.item.desc()).limit(1))
_BY_STATUS = select(c.status).where(c.parent_id == arg("id")).order_by(c.status)
_COUNTS = Statement(_BY_STATUS.add_columns(func.count()).group_by(c.status))
_STATUSES = Statement(_BY_STATUS.add_columns(c.item))
_IS_MASKED = exists().where(s.execution_id == c.id, s.kind == sql.constant(RESULT))
_RESULTS = Statement(
    select(c.id, c.result, _IS_MASKED)
    .where(*_ITEMS, c.item >= number("first"))
    .order_by(c.item)
    .limit(number("limit"))
)
_ONE = executions.update().where(c.id == arg("id"))
_SET_COUNT = Statement(_ONE.values(item_count=number("count")))
_NESTED = Statement(select(c.nested_items).where(c.id == arg("id")))
_SET_NESTED = Statement(_ONE.values(nested_items=number("count")))


class Items(Repository):
    def set_count(self, fan_out_id: str, count: int) -> None:
        self.db.run(_SET_COUNT, id=fan_out_id, count=count)

    def nested(self, fan_out_id: str) -> int:
        return self.db.column(_NESTED, id=fan_out_id)[0] or 0

    def set_nested(self, fan_out_id: str, count: int) -> None:
        self.db.run(_SET_NESTED, id=fan_out_id, count=count)

    def at(self, fan_out_id: str, index: int) -> str | None:
        return self.db.one(lambda row: str(row[0]), _AT, id=fan_out_id, index=index)

    def next_index(self, fan_out_id: str) -> int:
        return self.db.one(lambda row: int(row[0]) + 1, _LAST, id=fan_out_id) or 0

    def counts(self, fan_out_id: str) -> Mapping[Status, int]:
        return {Status[status]: count for status, count in self.db.all(_COUNTS, id=fan_out_id)}

    def statuses(self, fan_out_id: str) -> Mapping[int, Status]:
        return {index: Status[status] for status, index in self.db.all(_STATUSES, id=fan_out_id)}

    def results(self, fan_out_id: str) -> Iterator[ItemResult]:
        first = 0
        while rows := self.db.all(_RESULTS, id=fan_out_id, first=first, limit=_RESULTS_PER_QUERY):
            yield from (ItemResult(key, result, bool(masked)) for key, result, masked in rows)
            first += len(rows)
