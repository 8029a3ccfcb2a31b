"""Backing up a SQLite home that may be in use."""

import os
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from oncegate.adapters.sql import integrity, migrations
from oncegate.adapters.sql.sqlite import files
from oncegate.domain.errors import Conflict, Misconfigured, Unavailable
from oncegate.entrypoints import home
from oncegate.entrypoints.maintenance.manifest import (
    DATABASE,
    EVIDENCE,
    MANIFEST,
    Manifest,
    digest,
    settle,
    sqlite_file,
)
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.views.maintenance import Backup

WITH_PEPPERS = "This backup holds the peppers: whoever reads it can decrypt the jobs' secrets."
WITHOUT_PEPPERS = "This backup is no use without the peppers: keep a copy of {} apart from it."


def back_up(runtime: Runtime, path: Path, with_peppers: bool) -> Backup:
    database = sqlite_file(runtime, "pg_dump")
    with runtime.store.snapshot() as connection:
        version = migrations.current(connection)
    if version is None:
        raise Conflict("The database is empty, so there is nothing to back up.")
    if os.path.lexists(path):
        raise Conflict(f"{path} exists, and a backup never overwrites.")
    try:
        # It gets its name only once it is whole, and `rename` replaces no folder that holds files.
        with tempfile.TemporaryDirectory(prefix=".oncegate-partial-", dir=path.parent) as scratch:
            draft = Path(scratch, "backup")
            home.make(draft)
            manifest, warnings = _fill(runtime, database, version, draft, with_peppers)
            for each in (*draft.rglob("*"), draft):
                settle(each)
            draft.rename(path)
        home.sync(path.parent)
    except OSError as error:
        raise Misconfigured(f"Cannot write the backup {path}: {error.strerror}.") from None
    source = "the 'pepper' settings" if runtime.settings.pepper else runtime.home / home.PEPPERS
    return Backup(
        path=path,
        time=manifest.time,
        version=version,
        evidence=len(manifest.evidence),
        has_peppers=with_peppers,
        warnings=[*warnings, WITH_PEPPERS if with_peppers else WITHOUT_PEPPERS.format(source)],
    )


def _fill(
    runtime: Runtime, database: Path, version: str, folder: Path, with_peppers: bool
) -> tuple[Manifest, list[str]]:
    # The database first: a file or a pepper is on disk before any row refers to it.
    time = runtime.now()
    files.copy(database, folder / DATABASE)
    with (
        closing(runtime.database_at(str(folder / DATABASE))) as copy,
        copy.snapshot() as connection,
    ):
        for finding in integrity.damage(connection):
            raise Conflict(f"No backup was made. {finding}")
        wanted = integrity.evidence_digests(connection)
    (folder / EVIDENCE).mkdir()
    copied = [sha256 for sha256 in wanted if _copy_evidence(runtime, folder / EVIDENCE / sha256)]
    if with_peppers:
        home.save_peppers(folder, home.peppers(runtime.home, runtime.settings))
    manifest = Manifest(
        time=time,
        version=version,
        database=digest(folder / DATABASE),
        evidence=copied,
        peppers=digest(folder / home.PEPPERS) if with_peppers else None,
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
    return manifest, [
        f"The evidence file {sha256} is missing, unreadable or damaged, and was left out."
        for sha256 in sorted(set(wanted).difference(copied))
    ]


def _copy_evidence(runtime: Runtime, target: Path) -> bool:
    """One lost file is no reason to go without a backup of all the rest."""
    with (
        target.open("xb") as copy,
        suppress(Unavailable),
        runtime.blobs.open(target.name) as source,
    ):
        shutil.copyfileobj(source, copy)
    if not (whole := digest(target) == target.name):
        target.unlink()
    return whole
