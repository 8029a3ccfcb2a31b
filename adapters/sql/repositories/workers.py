"""The workers that share the database."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.executions import executions
from oncegate.adapters.sql.schema.workers import workers
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.executions import Status
from oncegate.domain.workers.workers import WorkerRecord

_ALL = Statement(select(workers).order_by(workers.c.name))
_ADD = sql.inserting(workers)
_SAVE = sql.updating(workers, "name", "claimant seen_at")
_REMOVE = Statement(workers.delete().where(workers.c.name == arg("name")))
_HOLDERS = Statement(
    select(executions.c.holder).where(
        executions.c.tenant == arg("tenant"), executions.c.status == sql.constant(Status.RUNNING)
    )
)
_named = by_name(workers)


class Workers(Repository):
    def all(self) -> Sequence[WorkerRecord]:
        return [
            WorkerRecord(
                claimant=codec.decode(Claimant, row["claimant"]),
                version=row["version"],
                concurrency=row["concurrency"],
                started_at=from_millis(row["started_at"]),
                seen_at=from_millis(row["seen_at"]),
            )
            for row in map(_named, self.db.all(_ALL))
        ]

    def running(self, tenant: str) -> Mapping[str, int]:
        return Counter(self.db.column(_HOLDERS, tenant=tenant))

    def put(self, worker: WorkerRecord) -> None:
        row = {
            "name": worker.claimant.name,
            "claimant": codec.encode(worker.claimant),
            "version": worker.version,
            "concurrency": worker.concurrency,
            "started_at": to_millis(worker.started_at),
            "seen_at": to_millis(worker.seen_at),
        }
        if not self.db.run(_SAVE, **row):
            self.db.run(_ADD, **row)

    def remove(self, name: str) -> None:
        self.db.run(_REMOVE, name=name)
