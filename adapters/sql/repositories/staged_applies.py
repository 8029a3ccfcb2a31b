"""The staged applies that are under way. Their definitions hold secrets, so they are encrypted."""

import zlib
from collections.abc import Sequence

from sqlalchemy import select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.jobs import rollouts as table
from oncegate.adapters.sql.statements import (
    SealingRepository,
    Statement,
    arg,
)
from oncegate.domain.jobs.staged_applies import StagedApply, StagedChanges
from oncegate.ports.repositories.jobs import Sealed

c = table.c
_HEADS = select(*c["id", "tenant", "source", "actor", "started_at"])
_ALL = Statement(_HEADS)
_ADD = sql.inserting(table)
_LOCK = sql.locked(select(c.id).where(c.id == arg("id")), table)
_CONTENT = Statement(select(c.pepper_id, c.sealed).where(c.id == arg("id")))
_REMOVE = Statement(table.delete().where(c.id == arg("id")))

_staged, _row = reader(StagedApply, _HEADS), writer(StagedApply, table)


class StagedApplies(SealingRepository):
    def all(self) -> Sequence[StagedApply]:
        return [_staged(row) for row in self.db.all(_ALL)]

    def seal(self, staged: StagedApply, content: StagedChanges) -> Sealed:
        packed = zlib.compress(codec.encode(content).encode())
        return self._keyring.seal(packed, f"rollout {staged.id}")

    def add(self, staged: StagedApply, sealed: Sealed) -> None:
        self.db.run(_ADD, **_row(staged), pepper_id=sealed[0], sealed=sealed[1])

    def lock(self, apply_id: str) -> bool:
        return bool(self.db.all(_LOCK, id=apply_id))

    def content(self, apply_id: str) -> StagedChanges | None:
        for pepper_id, sealed in self.db.all(_CONTENT, id=apply_id):
            packed = self._keyring.unseal(pepper_id, sealed, f"rollout {apply_id}")
            return codec.decode(StagedChanges, zlib.decompress(packed))
        return None

    def remove(self, apply_id: str) -> None:
        self.db.run(_REMOVE, id=apply_id)
