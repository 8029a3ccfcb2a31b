"""`gate.db` and `gate.keys`. They concern the whole database, whatever the gate's tenant."""

import os
from collections.abc import Callable
from typing import Annotated

from oncegate.domain.paths import absolute
from oncegate.entrypoints.library.operations import Input, Local, M, Part
from oncegate.entrypoints.views.maintenance import (
    Backup,
    Checkup,
    Compaction,
    Copy,
    DatabaseStatus,
    OldPepper,
    Restoration,
    Rotation,
)
from oncegate.usecases.upkeep import backups, database, keys


class Db(Part[M]):
    """These also work on a database that `Gate.open` refuses, such as an outdated one."""

    @Local(opens=False)
    def status(self) -> DatabaseStatus:
        """Show the database's version, and the one that this program needs."""
        return self._versions()

    @Local(opens=False)
    def upgrade(self) -> DatabaseStatus:
        """Bring the database to this program's version, in one transaction."""
        database.upgrade(self._runtime.database)
        return self._versions()

    @Local(opens=False)
    def downgrade(
        self,
        *,
        to: Annotated[str | None, Input("Go back to this one, such as 0002.", "VERSION")] = None,
    ) -> DatabaseStatus:
        """Go one version back, unless that would drop data or a SQLite file is in use."""
        database.downgrade(self._runtime.database, to)
        return self._versions()

    @Local(opens=False)
    def check(self) -> Checkup:
        """Look for damage in the database, its peppers and its evidence."""
        return Checkup(problems=database.check(self._runtime.database, self._runtime.blobs))

    @Local(opens=False)
    def compact(self) -> Compaction:
        """Give unused space back to the disk. Stop every server and worker first."""
        return Compaction.copy_of(database.compact(self._runtime.database))

    @Local(opens=False, says="Backed up to {path}. Files of evidence: {evidence}.")
    def backup(
        self,
        path: Annotated[str | os.PathLike[str], Input("A folder to make.")],
        *,
        with_peppers: Annotated[bool, Input("Include the keys that decrypt it.")] = False,
    ) -> Backup:
        """Copy a SQLite database and its evidence, even while they are in use."""
        from oncegate.entrypoints.bootstrap import maintenance

        runtime = self._runtime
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

    @Local(opens=False)
    def restore(
        self, path: Annotated[str | os.PathLike[str], Input("A folder that 'db backup' made.")]
    ) -> Restoration:
        """Put a backup in the database's place, keeping the old one beside it."""
        from oncegate.entrypoints.bootstrap import maintenance

        runtime = self._runtime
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

    @Local(opens=False)
    def copy(
        self,
        url: Annotated[str, Input("An empty PostgreSQL database; set PGPASSWORD.")],
        *,
        schema: Annotated[
            str | None, Input("Into this schema, for 'database_schema'.", "NAME")
        ] = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Copy:
        """Copy everything into PostgreSQL, and check the result.

        Stop every server and worker first.
        In the library, `progress` is called with the number of rows copied, and their total.
        """
        rows = database.copy(
            self._runtime.database, url, progress or (lambda done, total: None), schema
        )
        return Copy(rows=dict(rows))

    def _versions(self) -> DatabaseStatus:
        db = self._runtime.database
        return DatabaseStatus(version=db.version(), latest=db.latest_version)


class Keys(Part[M]):
    @Local()
    def rotate(self) -> Rotation:
        """Move to a new pepper. Existing tokens keep working.

        Where the `pepper` setting holds the peppers, this completes a change that was made there.
        """
        runtime = self._runtime
        keys.add_pepper(runtime.database, runtime.home_folder)
        keys.rotate(runtime.store, runtime.keyring, runtime.local_caller)
        *old, newest = runtime.keyring.ids()
        needed = runtime.store.read(keys.needed)
        return Rotation(
            pepper_id=newest,
            old_peppers=[
                OldPepper(id=each, position=position, needed=each in needed)
                for position, each in enumerate(old, 1)
            ],
        )
