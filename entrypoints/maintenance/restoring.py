"""Restoring a backup. All is checked and made ready on a copy, which then takes the place."""

import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from oncegate.adapters.sql import integrity, migrations
from oncegate.adapters.sql.sqlite import files
from oncegate.domain.errors import Invalid, Misconfigured, Unavailable
from oncegate.domain.secret import Secret
from oncegate.entrypoints import home
from oncegate.entrypoints.maintenance.manifest import (
    DATABASE,
    EVIDENCE,
    Manifest,
    digest,
    settle,
    sqlite_file,
)
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.views.maintenance import Restoration
from oncegate.ports.blobs import Blobs
from oncegate.usecases import recovery

WARNINGS = (
    "Whatever was revoked, rotated, disabled, redefined or given a new password since the backup "
    "works again as it did then; repeat those changes before you serve.",
    "Idempotency keys first used since the backup are forgotten, so a retry starts a new run.",
    "Every session has ended, and schedules carry on from now.",
)
CANNOT_TELL = "There is no earlier database here that can be read, so the changes cannot be named."
LOST = "Executions that had not ended may have run since; find out before you rerun any."


def restore(runtime: Runtime, folder: Path) -> Restoration:
    database = sqlite_file(runtime, "pg_restore")
    try:
        home.require_own(database)
        manifest = _verified(folder)
        peppers = _peppers(runtime, folder, manifest)
        runtime.store.close()
        files.require_unused(database)
        home.make(runtime.home)
        with tempfile.TemporaryDirectory(prefix=".oncegate-partial-", dir=database.parent) as temp:
            draft = Path(shutil.copyfile(folder / DATABASE, Path(temp, DATABASE)))
            with closing(_runtime_of(runtime, draft, peppers)) as restored:
                lost = _prepare(restored, manifest)
                undone = _undone(restored, runtime)
            for sha256 in manifest.evidence:
                _put(runtime.blobs, folder / EVIDENCE / sha256)
            if manifest.peppers and runtime.settings.pepper is None:
                home.save_peppers(runtime.home, peppers)
            settle(draft)
            mark = f"{runtime.now():%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
            aside = database.with_name(f"{database.name}.replaced-{mark}")
            replaced = files.replace(database, draft, aside)
        home.sync(database.parent)
    except OSError as error:
        raise Misconfigured(f"Cannot restore: {error.strerror} ({error.filename}).") from None
    return Restoration(
        backup_time=manifest.time,
        replaced=aside if replaced else None,
        undone=undone,
        lost=list(lost),
        warnings=[*WARNINGS, *[CANNOT_TELL] * (undone is None), *[LOST] * bool(lost)],
    )


def _verified(folder: Path) -> Manifest:
    manifest = Manifest.read(folder)
    expected = {DATABASE: manifest.database, home.PEPPERS: manifest.peppers}
    expected |= {f"{EVIDENCE}/{sha256}": sha256 for sha256 in manifest.evidence}
    for name, sha256 in expected.items():
        if sha256 and not ((folder / name).is_file() and digest(folder / name) == sha256):
            raise Invalid(f"The backup is damaged: {name} is missing or has changed.")
    return manifest


def _peppers(runtime: Runtime, folder: Path, manifest: Manifest) -> Sequence[Secret]:
    """The backup's join the home's, which the replaced database still needs."""
    if not manifest.peppers or runtime.settings.pepper is not None:
        return home.peppers(runtime.home, runtime.settings)
    present = (
        home.peppers(runtime.home, runtime.settings)
        if (runtime.home / home.PEPPERS).exists()
        else ()
    )
    return list(dict.fromkeys([*home.peppers(folder, runtime.settings), *present]))


def _runtime_of(runtime: Runtime, database: Path, peppers: Sequence[Secret]) -> Runtime:
    *old, newest = (pepper.value for pepper in peppers)
    changes = {"database": database, "pepper": newest, "old_peppers": old}
    return Runtime(replace(runtime.setup, arguments={**runtime.setup.arguments, **changes}))


def _prepare(restored: Runtime, manifest: Manifest) -> Sequence[str]:
    with restored.store.exclusive() as connection:
        migrations.upgrade(connection)
        integrity.end_sessions(connection)
        lost = integrity.unfinished(connection)
    restored.open().store.write(
        recovery.resume, restored.local_caller, restored.calendar, lost, manifest.time
    )
    return lost


def _put(blobs: Blobs, evidence: Path) -> None:
    draft = blobs.draft()
    try:
        draft.write(evidence.read_bytes())
        draft.keep()
    finally:
        draft.discard()


def _undone(restored: Runtime, present: Runtime) -> list[str] | None:
    """What is in force again, though it had since been ended or given other terms."""
    now = present.now()
    with restored.store.snapshot() as connection:
        revived, _ = integrity.access(connection, now)
    with suppress(Misconfigured, Unavailable), present.store.snapshot() as connection:
        in_force, ended = integrity.access(connection, now)
        return sorted(
            name
            for name, terms in revived.items()
            if name in ended or in_force.get(name, terms) != terms
        )
    return None
