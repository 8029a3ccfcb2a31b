"""Making, opening, migrating, checking, compacting and copying a whole database."""

import hashlib
from collections.abc import Iterator, Mapping

from oncegate.domain.errors import Invalid, Misconfigured, Unavailable
from oncegate.domain.upkeep.locations import is_url, schema_name
from oncegate.domain.values import Frozen
from oncegate.ports.blobs import Blobs
from oncegate.ports.home import Home
from oncegate.ports.maintenance import Database, Progress
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import evidence
from oncegate.usecases.upkeep import keys


class Compaction(Frozen):
    size_before: int
    size_after: int


def create(database: Database, home: Home, *, data_in_home: bool) -> None:
    """Create the home, database and first pepper if missing. Several processes may do so at once.

    A node that gets its pepper from a setting, and keeps its data elsewhere, needs no home folder.
    """
    try:
        if data_in_home or home.pepper_file:
            home.make()
        database.create()
        database.upgrade()
        # Create a pepper only for a new database. For an existing one it would hide that the real
        # pepper is missing.
        if home.pepper_file and not database.store.read(lambda tx: tx.peppers.known()):
            home.make_first_pepper()
    except OSError as error:
        raise Misconfigured(f"Cannot make {error.filename}: {error.strerror}.") from None


def upgrade(database: Database) -> None:
    database.version()  # This refuses a newer database before anything is locked or written.
    database.upgrade()


def downgrade(database: Database, to: str | None) -> None:
    database.version()
    if database.file:
        database.file.require_unused()
    database.downgrade(to)


def compact(database: Database) -> Compaction:
    """Shrink the SQLite file.

    It must be unused, because blocked writes would cost workers their leases.
    """
    if (file := database.file) is None:
        raise Misconfigured(
            "This works only on SQLite; PostgreSQL reuses free space by itself, and its "
            "VACUUM FULL returns that space to the disk."
        )
    database.version()
    before = file.size()
    file.require_unused()
    file.compact()
    return Compaction(before, file.size())


def copy(
    database: Database, url: str, progress: Progress, schema: str | None = None
) -> Mapping[str, int]:
    if not is_url(url):
        raise Invalid("The target must be a postgresql:// URL.")
    return database.copy_to(url.strip(), None if schema is None else schema_name(schema), progress)


def check(database: Database, blobs: Blobs) -> list[str]:
    """Return a sentence for each problem found. A severe problem ends the check early."""
    found: list[str] = []
    try:
        for problem in _problems(database, blobs):
            found.append(problem)
    except (Misconfigured, Unavailable) as error:
        found.append(error.detail)
    return found


def _problems(database: Database, blobs: Blobs) -> Iterator[str]:
    yield from database.damage()
    database.require_latest_version()
    yield from database.broken_references()
    for sha256 in database.evidence_digests():
        yield from _evidence_problems(database, blobs, sha256)
    held = database.keyring.ids()
    for pepper_id in sorted(database.store.read(keys.needed).difference(held)):
        yield f"The pepper with id {pepper_id} is needed, and missing."
    yield from database.undecryptable()


def _evidence_problems(database: Database, blobs: Blobs, sha256: str) -> Iterator[str]:
    try:
        digest = hashlib.sha256()
        for chunk in evidence.chunks(blobs, sha256):
            digest.update(chunk)
    except (Unavailable, OSError):
        if database.store.read(_is_used, sha256):  # Retention may have deleted it meanwhile.
            yield f"The evidence file {sha256} is missing or cannot be read."
    else:
        if digest.hexdigest() != sha256:
            yield f"The evidence file {sha256} does not match its digest."


def _is_used(tx: Tx, sha256: str) -> bool:
    return tx.evidence.uses(sha256)
