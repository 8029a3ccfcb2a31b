"""The database and the folder of evidence."""

from oncegate.adapters.blobs import FolderBlobs
from oncegate.adapters.sql.database import Database as Database
from oncegate.domain.locations import SqlitePath, location
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.settings import Settings
from oncegate.ports.blobs import Blobs
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock


def database(where: str, keyring: Keyring, clock: Clock | None) -> Database:
    if isinstance(place := location(where), SqlitePath):
        from oncegate.adapters.sql.sqlite.store import SqliteStore

        return SqliteStore(place.path, keyring, clock)
    with extra("postgres", "A PostgreSQL database"):
        from oncegate.adapters.sql.postgres.store import PostgresStore
    return PostgresStore(place.url.value, keyring, clock)


def blobs(settings: Settings) -> Blobs:
    return FolderBlobs(settings.evidence_dir)
