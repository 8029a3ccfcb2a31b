"""The database and the folder of evidence."""

from pathlib import Path

from oncegate.adapters.blobs import FolderBlobs
from oncegate.adapters.sql.database import Database as Database
from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.settings import Settings
from oncegate.ports.blobs import Blobs
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock

POSTGRES = "postgres://", "postgresql://", "postgresql+psycopg://"


def database(location: str, keyring: Keyring, clock: Clock | None) -> Database:
    if "://" not in location:
        from oncegate.adapters.sql.sqlite.store import SqliteStore

        return SqliteStore(Path(location), keyring, clock)
    if not location.lower().startswith(POSTGRES):
        raise Misconfigured("A database must be a SQLite path or a postgresql:// URL.")
    with extra("postgres", "A PostgreSQL database"):
        from oncegate.adapters.sql.postgres.store import PostgresStore
    return PostgresStore(location, keyring, clock)


def blobs(settings: Settings) -> Blobs:
    return FolderBlobs(settings.evidence_dir)
