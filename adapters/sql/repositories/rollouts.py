"""The rollouts that are under way. Their definitions hold secrets, so they are encrypted."""

import zlib
from collections.abc import Sequence

from sqlalchemy import select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql import statements as sql
from oncegate.adapters.sql.rows import reader, writer
from oncegate.adapters.sql.schema.jobs import rollouts
from oncegate.adapters.sql.statements import (
    SealingRepository,
    Statement,
    arg,
)
from oncegate.domain.jobs.staged_applies import Rollout, RolloutContent
from oncegate.ports.repositories.jobs import Sealed

c = rollouts.c
_HEADS = select(*c["id", "tenant", "source", "actor", "started_at"])
_ALL = Statement(_HEADS)
_ADD = sql.inserting(rollouts)
_LOCK = sql.locked(select(c.id).where(c.id == arg("id")), rollouts)
_CONTENT = Statement(select(c.pepper_id, c.sealed).where(c.id == arg("id")))
_REMOVE = Statement(rollouts.delete().where(c.id == arg("id")))

_rollout, _row = reader(Rollout, _HEADS), writer(Rollout, rollouts)


class Rollouts(SealingRepository):
    def all(self) -> Sequence[Rollout]:
        return [_rollout(row) for row in self.db.all(_ALL)]

    def seal(self, rollout: Rollout, content: RolloutContent) -> Sealed:
        packed = zlib.compress(codec.encode(content).encode())
        return self._keyring.seal(packed, f"rollout {rollout.id}")

    def add(self, rollout: Rollout, sealed: Sealed) -> None:
        self.db.run(_ADD, **_row(rollout), pepper_id=sealed[0], sealed=sealed[1])

    def lock(self, rollout_id: str) -> bool:
        return bool(self.db.all(_LOCK, id=rollout_id))

    def content(self, rollout_id: str) -> RolloutContent | None:
        for pepper_id, sealed in self.db.all(_CONTENT, id=rollout_id):
            packed = self._keyring.unseal(pepper_id, sealed, f"rollout {rollout_id}")
            return codec.decode(RolloutContent, zlib.decompress(packed))
        return None

    def remove(self, rollout_id: str) -> None:
        self.db.run(_REMOVE, id=rollout_id)
