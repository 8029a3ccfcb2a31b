"""The database and the folder of evidence."""

from collections.abc import Callable

from oncegate.adapters.blobs import FolderBlobs
from oncegate.adapters.sql.database import Database as Database
from oncegate.domain.errors import Misconfigured
from oncegate.domain.upkeep.locations import SqlitePath, location
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.settings import Settings
from oncegate.ports.blobs import Blobs
from oncegate.ports.keyring import Keyring
from oncegate.ports.store import Clock, Store, Writer


def database(
    where: str, keyring: Keyring, clock: Clock | None, schema: str | None = None
) -> Database:
    if isinstance(place := location(where), SqlitePath):
        if schema is not None:
            raise Misconfigured(
                "The setting 'database_schema' needs PostgreSQL, because SQLite has no schemas; "
                "give the gate a file of its own."
            )
        from oncegate.adapters.sql.sqlite.store import SqliteStore

        return SqliteStore(place.path, keyring, clock)
    with extra("postgres", "A PostgreSQL database"):
        from oncegate.adapters.sql.postgres.store import PostgresStore
    return PostgresStore(place.url.value, keyring, clock, schema)


def host_transactions(
    settings: Settings, store: Store, keyring: Keyring, clock: Clock | None
) -> Callable[[object], Writer]:
    if isinstance(settings.location, SqlitePath):
        raise Misconfigured(
            "A trigger can join your transaction only on PostgreSQL. SQLite has one writer at a "
            "time, so your open transaction would stop the whole gate; trigger after your commit, "
            "with a key."
        )
    from oncegate.adapters.sql.host_transactions import HostTransactions

    return HostTransactions(store, keyring, clock).join


def blobs(settings: Settings) -> Blobs:
    return FolderBlobs(settings.evidence_dir)
