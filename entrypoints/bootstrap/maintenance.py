"""The home, backups, and the database as a whole."""

from collections.abc import Sequence
from pathlib import Path

from oncegate.adapters.home import FolderHome
from oncegate.adapters.sql.maintenance import SqlDatabase
from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.locations import Location, SqlitePath
from oncegate.entrypoints.bootstrap import security, stores
from oncegate.entrypoints.settings import Settings
from oncegate.ports.backups import Backups
from oncegate.ports.home import Home
from oncegate.ports.keyring import Keyring
from oncegate.ports.maintenance import Database
from oncegate.ports.store import Clock


def home(path: Path, settings: Settings) -> Home:
    return FolderHome(path, settings.pepper, settings.old_peppers)


def backups() -> Backups:
    from oncegate.adapters.backup import FolderBackups

    return FolderBackups(FolderHome)


def database(
    store: stores.Database, location: Location, keyring: Keyring, clock: Clock | None
) -> Database:
    def open_file(path: Path, peppers: Sequence[Secret]) -> Database:
        keys = security.keyring(lambda: peppers)
        return database(stores.database(str(path), keys, clock), SqlitePath(path), keys, clock)

    def store_at(url: str, schema: str | None) -> stores.Database:
        return stores.database(url, keyring, clock, schema)

    file = None
    if isinstance(location, SqlitePath):
        from oncegate.adapters.sql.sqlite.files import SqliteFile

        file = SqliteFile(location.path, store, open_file)
    return SqlDatabase(store, keyring, file, store_at)
