"""What executions have printed."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Integer, cast, func, literal_column, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.schema.runs import output
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.runs.output import Chunk
from oncegate.ports import topics

c = output.c
_OWN, _END = c.execution_id == arg("execution_id"), c.start + func.length(c.data)
_ADD = sql.inserting(output)
_STARTS_WITHIN = _OWN, c.start >= arg("low"), c.start < arg("high")
_DROP = Statement(output.delete().where(*_STARTS_WITHIN, arg("high") >= _END))
_REST = func.substr(c.data, cast(arg("high") - c.start, Integer) + literal_column("1"))
_TRIM = Statement(output.update().where(*_STARTS_WITHIN).values(start=arg("high"), data=_REST))
_FROM_OFFSET = select(c.start, c.data).where(_OWN, arg("offset") < _END).order_by(c.start)
_SINCE = Statement(_FROM_OFFSET)
_later = output.alias("later")
_NEXT_START = (
    select(func.min(_later.c.start))
    .where(_later.c.execution_id == arg("execution_id"), _later.c.start >= arg("offset"))
    .scalar_subquery()
)
# It is measured from the next chunk, because the offset may lie in the part that was cut.
_WINDOW_END = func.coalesce(_NEXT_START, arg("offset")) + sql.number("size")
_WINDOW = Statement(_FROM_OFFSET.where(c.start < _WINDOW_END))
_LAST_START = (
    select(func.max(_later.c.start))
    .where(_later.c.execution_id == arg("execution_id"), _later.c.start < arg("offset"))
    .scalar_subquery()
)
_STARTS_WITHIN_REACH = c.start < arg("offset"), c.start >= _LAST_START - sql.number("size")
_BEFORE = Statement(select(c.start, c.data).where(_OWN, *_STARTS_WITHIN_REACH).order_by(c.start))


class Output(Repository):
    def add(self, execution_id: str, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            self.db.run(_ADD, execution_id=execution_id, start=chunk.start, data=chunk.data)
        self.db.announce(topics.output(execution_id))

    def drop(self, execution_id: str, within: range) -> None:
        for statement in (_DROP, _TRIM):  # one chunk may reach beyond the range
            self.db.run(statement, execution_id=execution_id, low=within.start, high=within.stop)

    def since(self, execution_id: str, offset: int) -> Sequence[Chunk]:
        return [
            Chunk(*row) for row in self.db.all(_SINCE, execution_id=execution_id, offset=offset)
        ]

    def window(self, execution_id: str, offset: int, size: int) -> Sequence[Chunk]:
        rows = self.db.all(_WINDOW, execution_id=execution_id, offset=offset, size=size)
        return [Chunk(*row) for row in rows]

    def before(self, execution_id: str, offset: int, size: int) -> Sequence[Chunk]:
        rows = self.db.all(_BEFORE, execution_id=execution_id, offset=offset, size=size)
        return [Chunk(*row) for row in rows]
