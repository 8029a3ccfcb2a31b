"""`gate.db`. It concerns the whole database, whatever the gate's tenant."""

import os
from collections.abc import Callable

from oncegate.domain.paths import absolute
from oncegate.entrypoints.bootstrap import maintenance
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.maintenance import (
    Backup,
    Checkup,
    Compaction,
    Copy,
    DatabaseStatus,
    Restoration,
)
from oncegate.usecases.upkeep import backups, database


class Db(Part):
    """These also work on a database that `Gate.open` refuses, such as an outdated one."""

    def status(self) -> DatabaseStatus:
        db = self._runtime().database
        return DatabaseStatus(version=db.version(), latest=db.latest_version)

    def upgrade(self) -> DatabaseStatus:
        """Bring the database to this program's version, in one transaction."""
        database.upgrade(self._runtime().database)
        return self.status()

    def downgrade(self, *, to: str | None = None) -> DatabaseStatus:
        """Go one version back, or *to* one, unless that drops data or a SQLite file is in use."""
        database.downgrade(self._runtime().database, to)
        return self.status()

    def check(self) -> Checkup:
        """Look for damage in the database, its peppers and its evidence. It changes nothing."""
        runtime = self._runtime()
        return Checkup(problems=database.check(runtime.database, runtime.blobs))

    def compact(self) -> Compaction:
        """Give the unused space of a SQLite file back to the disk, unless the file is in use."""
        return Compaction.copy_of(database.compact(self._runtime().database))

    def backup(self, path: str | os.PathLike[str], *, with_peppers: bool = False) -> Backup:
        """Copy a SQLite database and its evidence to the new folder *path*, even while in use."""
        runtime = self._runtime()
        made = backups.back_up(
            runtime.database,
            runtime.blobs,
            runtime.home_folder,
            maintenance.backups(),
            absolute(path),
            runtime.now(),
            with_peppers=with_peppers,
        )
        return Backup.copy_of(made)

    def restore(self, path: str | os.PathLike[str]) -> Restoration:
        """Put a backup in the database's place, keeping the old one beside it."""
        runtime = self._runtime()
        done = backups.restore(
            runtime.database,
            runtime.blobs,
            runtime.home_folder,
            maintenance.backups(),
            runtime.calendar,
            runtime.local_caller,
            absolute(path),
            runtime.now(),
        )
        return Restoration.copy_of(done)

    def copy(
        self,
        url: str,
        *,
        schema: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Copy:
        """Copy everything into an empty PostgreSQL database or *schema*, and check the result.

        Stop all that uses this database first. *progress* is told the rows done, and their total.
        """
        rows = database.copy(
            self._runtime().database, url, progress or (lambda done, total: None), schema
        )
        return Copy(rows=dict(rows))


class AsyncDb(Async[Db]):
    status = Twin(Db.status)
    upgrade = Twin(Db.upgrade)
    downgrade = Twin(Db.downgrade)
    check = Twin(Db.check)
    compact = Twin(Db.compact)
    backup = Twin(Db.backup)
    restore = Twin(Db.restore)
    copy = Twin(Db.copy)
