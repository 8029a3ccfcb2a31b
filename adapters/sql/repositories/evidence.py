"""The records of evidence. The files themselves are blobs."""

from collections.abc import Sequence

from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.workers import evidence
from oncegate.adapters.sql.statements import Repository, Statement, arg
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.runs.uploads import Usage

c = evidence.c
_GET = Statement(select(evidence).where(c.id == arg("id")))
_ADD = sql.inserting(evidence)
_OF = Statement(
    select(evidence).where(c.execution_id == arg("id")).order_by(c.created_at, c.file_name, c.id)
)
_USES = Statement(select(c.id).where(c.sha256 == arg("sha256")).limit(1))
_USAGE = Statement(
    select(func.sum(c.size).filter(c.device_id == arg("device_id")), func.sum(c.size)).where(
        c.tenant == arg("tenant")
    )
)

_evidence, _row = reader(Evidence, evidence), writer(Evidence, evidence)


class Evidences(Repository):
    def get(self, evidence_id: str) -> Evidence | None:
        return self.db.one(_evidence, _GET, id=evidence_id)

    def add(self, evidence: Evidence) -> None:
        self.db.run(_ADD, **_row(evidence))

    def of(self, execution_id: str) -> Sequence[Evidence]:
        return [_evidence(row) for row in self.db.all(_OF, id=execution_id)]

    def uses(self, sha256: str) -> bool:
        return bool(self.db.all(_USES, sha256=sha256))

    def usage(self, tenant: str, device_id: str | None) -> Usage:
        [(of_device, of_tenant)] = self.db.all(_USAGE, tenant=tenant, device_id=device_id)
        return Usage(int(of_device or 0), int(of_tenant or 0))
