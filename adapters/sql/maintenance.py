"""The `Database` port of `ports.maintenance`, on either SQL store."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection

from oncegate.adapters.sql import integrity, migrations
from oncegate.adapters.sql.database import Database
from oncegate.adapters.sql.schema.columns import short_lived_tables
from oncegate.domain.upkeep.restores import CarriedOver
from oncegate.domain.values import Frozen
from oncegate.ports.keyring import Keyring
from oncegate.ports.maintenance import DatabaseFile, Progress

T = TypeVar("T")


class SqlDatabase(Frozen):
    store: Database
    keyring: Keyring
    file: DatabaseFile | None
    store_at: Callable[[str, str | None], Database]
    """Makes the store of another database, from its URL and schema."""
    latest_version: str = migrations.HEAD

    def version(self) -> str | None:
        return self._read(migrations.current)

    def require_latest_version(self) -> None:
        migrations.require_head(self.version())

    def create(self) -> None:
        self.store.create()

    def upgrade(self) -> None:
        with self.store.exclusive() as connection:
            migrations.upgrade(connection)

    def downgrade(self, to: str | None) -> None:
        with self.store.exclusive() as connection:
            migrations.downgrade(connection, to)

    def exclusive(self) -> AbstractContextManager[object]:
        return self.store.exclusive()

    def damage(self) -> Sequence[str]:
        return self._read(integrity.damage)

    def broken_references(self) -> Sequence[str]:
        return self._read(integrity.broken_references)

    def undecryptable(self) -> Sequence[str]:
        return self._read(lambda connection: integrity.undecryptable(connection, self.keyring))

    def evidence_digests(self) -> Sequence[str]:
        return self._read(integrity.evidence_digests)

    def unfinished_executions(self) -> Sequence[str]:
        return self._read(integrity.unfinished)

    def carry_over(self, replaced: Path, now: datetime, *, intact: bool) -> CarriedOver:
        from oncegate.adapters.sql.sqlite.carry_over import CarryOver

        return CarryOver(self.store, replaced, self.keyring.ids(), now, intact=intact).run()

    def end_sessions(self) -> None:
        with self.store.exclusive() as connection:
            for table in short_lived_tables():
                connection.execute(table.delete())

    def copy_to(self, url: str, schema: str | None, progress: Progress) -> Mapping[str, int]:
        # This comes before the import, because it names a missing extra.
        target = self.store_at(url, schema)
        from oncegate.adapters.sql.copy import copy

        return copy(self.store, target, progress)

    def _read(self, query: Callable[[Connection], T]) -> T:
        with self.store.snapshot() as connection:
            return query(connection)
