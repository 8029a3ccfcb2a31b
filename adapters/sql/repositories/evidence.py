"""The records of evidence. The files themselves are blobs."""

from collections.abc import Sequence

from msgspec.structs import asdict
from sqlalchemy import func, select

from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import by_name
from oncegate.adapters.sql.schema.devices import evidence
from oncegate.adapters.sql.statements import Repository, Row, Statement, arg
from oncegate.domain.instants import from_millis, to_millis
from oncegate.domain.runs.evidence import Evidence
from oncegate.domain.runs.uploads import Usage

c = evidence.c
_GET = Statement(select(evidence).where(c.id == arg("id")))
_ADD = sql.inserting(evidence)
_OF = Statement(select(evidence).where(c.execution_id == arg("id")).order_by(c.created_at, c.id))
_USES = Statement(select(c.id).where(c.sha256 == arg("sha256")).limit(1))
_USAGE = Statement(
    select(func.sum(c.size).filter(c.device_id == arg("device_id")), func.sum(c.size)).where(
        c.tenant == arg("tenant")
    )
)

_named = by_name(evidence)


class Evidences(Repository):
    def get(self, evidence_id: str) -> Evidence | None:
        return self.db.one(_evidence, _GET, id=evidence_id)

    def add(self, evidence: Evidence) -> None:
        self.db.run(_ADD, **asdict(evidence) | {"created_at": to_millis(evidence.created_at)})

    def of(self, execution_id: str) -> Sequence[Evidence]:
        return [_evidence(row) for row in self.db.all(_OF, id=execution_id)]

    def uses(self, sha256: str) -> bool:
        return bool(self.db.all(_USES, sha256=sha256))

    def usage(self, tenant: str, device_id: str) -> Usage:
        [(of_device, of_tenant)] = self.db.all(_USAGE, tenant=tenant, device_id=device_id)
        return Usage(int(of_device or 0), int(of_tenant or 0))


def _evidence(values: Row) -> Evidence:
    row = _named(values)
    return Evidence(
        id=row["id"],
        tenant=row["tenant"],
        execution_id=row["execution_id"],
        device_id=row["device_id"],
        sha256=row["sha256"],
        size=row["size"],
        file_name=row["file_name"],
        created_at=from_millis(row["created_at"]),
    )
