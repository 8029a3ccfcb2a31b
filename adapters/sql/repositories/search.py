"""The walk through executions for a search. Each statement reads one range of one index."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.repositories.granted import History
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.statements import Repository, Statement, arg, number
from oncegate.domain.access import Grant
from oncegate.domain.executions import Status
from oncegate.domain.instants import from_millis
from oncegate.ports.repositories.search import Entry

c = executions.c


def _walk(*where: ColumnElement[bool]) -> Statement:
    rows = select(c.seq, c.id, c.status, c.triggered_at, c.output_size)
    older = rows.where(*where, c.seq < number("before"))
    return Statement(older.order_by(c.seq.desc()).limit(number("limit")))


_OF_TENANT = _walk(c.tenant == arg("tenant"))
_OF_STATUS = _walk(c.tenant == arg("tenant"), c.status == arg("status"))
_OF_JOB = _walk(sql.unindexed(c.tenant) == arg("tenant"), c.job_id == arg("job_id"))


class Search(Repository):
    def entries(
        self,
        tenant: str,
        job_id: int | None,
        status: Status | None,
        before: int,
        limit: int,
        grant: Grant | None = None,
    ) -> Sequence[Entry]:
        walk = _OF_JOB if job_id is not None else _OF_STATUS if status else _OF_TENANT
        if job_id is None and grant is not None:
            walk = _walk(History(self.db, tenant, grant, [c.seq < before]).newest(limit))
        wanted = {"tenant": tenant, "job_id": job_id, "status": status and status.value}
        return [
            Entry(seq, execution_id, Status[state], from_millis(triggered_at), size > 0)
            for seq, execution_id, state, triggered_at, size in self.db.all(
                walk, before=before, limit=limit, **wanted
            )
        ]
