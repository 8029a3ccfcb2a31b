"""`gate.db`. It concerns the whole database, whatever the gate's tenant."""

import os
from collections.abc import Callable
from pathlib import Path

from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.sqlite import files
from oncegate.domain.errors import Invalid
from oncegate.domain.paths import absolute
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.maintenance import backing_up, checking, restoring
from oncegate.entrypoints.views.maintenance import (
    Backup,
    Checkup,
    Copy,
    DatabaseStatus,
    Restoration,
)


class Db(Part):
    """Its core may be unopened: these must work on a database that the program cannot use."""

    def status(self) -> DatabaseStatus:
        with self._runtime().store.snapshot() as connection:
            return DatabaseStatus(version=migrations.current(connection), latest=migrations.HEAD)

    def upgrade(self) -> DatabaseStatus:
        """Bring the database to this program's version, in one transaction."""
        self.status()  # a newer database is refused before anything is locked or written
        with self._runtime().store.exclusive() as connection:
            migrations.upgrade(connection)
        return self.status()

    def downgrade(self) -> DatabaseStatus:
        """Go one version back, unless that would drop data or a SQLite file is in use."""
        self.status()
        runtime = self._runtime()
        if "://" not in (location := runtime.settings.database.value):
            runtime.store.close()
            files.require_unused(Path(location))
        with runtime.store.exclusive() as connection:
            migrations.downgrade(connection)
        return self.status()

    def check(self) -> Checkup:
        """Look for damage in the database, its peppers and its evidence. It changes nothing."""
        return Checkup(problems=checking.problems(self._runtime()))

    def backup(self, path: str | os.PathLike[str], *, with_peppers: bool = False) -> Backup:
        """Copy a SQLite database and its evidence to the new folder *path*, even while in use."""
        return backing_up.back_up(self._runtime(), absolute(path), with_peppers)

    def restore(self, path: str | os.PathLike[str]) -> Restoration:
        """Put a backup in the database's place, keeping the old one beside it."""
        return restoring.restore(self._runtime(), absolute(path))

    def copy(self, url: str, *, progress: Callable[[int, int], None] | None = None) -> Copy:
        """Copy everything into an empty PostgreSQL database, and check the result.

        Stop all that uses this database first. *progress* is told the rows done, and their total.
        """
        runtime, url = self._runtime(), url.strip()
        if "://" not in url:
            raise Invalid("The target must be a postgresql:// URL.")
        target = runtime.database_at(url)  # first, because it says so if the extra is missing
        from oncegate.adapters.sql.copy import copy

        return Copy(rows=dict(copy(runtime.store, target, progress or (lambda done, total: None))))
