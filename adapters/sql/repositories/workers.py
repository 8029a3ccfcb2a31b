"""The workers that share the database."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.runs import executions
from oncegate.adapters.sql.schema.workers import workers
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.runs.executions import Status
from oncegate.domain.workers.workers import WorkerRecord

_ALL = Statement(select(workers).order_by(workers.c.name))
_GET = Statement(select(workers).where(workers.c.name == arg("name")))
_ADD = sql.inserting(workers)
_SAVE = sql.updating(workers, "name", "claimant version concurrency seen_at")
_REMOVE = Statement(workers.delete().where(workers.c.name == arg("name")))
_HOLDERS = Statement(
    select(executions.c.holder).where(
        executions.c.tenant == arg("tenant"), executions.c.status == sql.constant(Status.RUNNING)
    )
)

_worker, _columns = reader(WorkerRecord, workers), writer(WorkerRecord, workers)


class Workers(Repository):
    def all(self) -> Sequence[WorkerRecord]:
        return [_worker(row) for row in self.db.all(_ALL)]

    def get(self, name: str) -> WorkerRecord | None:
        return self.db.one(_worker, _GET, name=name)

    def running(self, tenant: str) -> Mapping[str, int]:
        return Counter(self.db.column(_HOLDERS, tenant=tenant))

    def put(self, worker: WorkerRecord) -> None:
        row = _columns(worker) | {"name": worker.claimant.name}
        if not self.db.run(_SAVE, **row):
            self.db.run(_ADD, **row)

    def remove(self, name: str) -> None:
        self.db.run(_REMOVE, name=name)
