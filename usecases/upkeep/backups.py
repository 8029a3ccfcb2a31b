"""Backing up a SQLite database with its evidence, and restoring it."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Misconfigured, Unavailable
from oncegate.domain.runs.files import CHUNK
from oncegate.domain.secret import Secret
from oncegate.domain.upkeep.restores import CarriedOver, Difference, Fate
from oncegate.domain.values import Frozen
from oncegate.ports.backups import BackupDraft, Backups, StoredBackup
from oncegate.ports.blobs import Blobs
from oncegate.ports.calendar import Calendar
from oncegate.ports.home import Home
from oncegate.ports.maintenance import Database, DatabaseFile, Replacement
from oncegate.usecases.upkeep import keys, recovery

WITH_PEPPERS = "This backup holds the peppers: whoever reads it can decrypt the jobs' secrets."
WITHOUT_PEPPERS = "Restoring this backup needs the peppers: keep a copy of {} apart from it."
LEFT_OUT = "The evidence file {} is missing, unreadable or damaged, and was left out."
SESSIONS_ENDED = "Every session has ended."
CANNOT_TELL = (
    "There is no database here that can be read, so whatever was revoked, rotated, disabled, "
    "narrowed or given a new password since the backup works again; repeat those changes before "
    "you serve."
)
NOT_LATER = (
    "The replaced database is not a later state of this backup, so changes to credentials and "
    "jobs since the backup may be undone; repeat them before you serve."
)
UNREAD = (
    "These tables of the replaced database are damaged or need a missing pepper: {}. "
    "Changes to them since the backup may be undone; repeat those before you serve."
)
NO_RECORD = "The replaced database has no record of {}; check that it should still work."
NO_HISTORY = (
    "Executions, idempotency keys and hooks' events since the backup may be forgotten, so a retry "
    "can run again. A delayed run that was cancelled or denied since may be waiting again."
)
LOST = "Executions that were unfinished in the backup may have run since; check before a rerun."


class Backup(Frozen):
    path: Path
    time: datetime
    version: str
    evidence: int
    has_peppers: bool
    warnings: Sequence[str]


class Restoration(Frozen):
    backup_time: datetime
    replaced: Path | None
    kept: Sequence[str]
    removed: Sequence[str]
    undone: Sequence[str] | None
    lost: Sequence[str]
    warnings: Sequence[str]


def back_up(
    database: Database,
    blobs: Blobs,
    home: Home,
    backups: Backups,
    path: Path,
    now: datetime,
    *,
    with_peppers: bool,
) -> Backup:
    """Back up the database, which may be in use and may have an older schema version."""
    file = _file(database, "pg_dump")
    if (version := database.version()) is None:
        raise Conflict("The database is empty, so there is nothing to back up.")
    try:
        with backups.draft(path) as draft:
            # Copy the database first. Files and peppers are written before the rows that refer to
            # them, so all that the copy needs exists by then.
            with file.copy(draft.database) as copy:
                if damage := copy.damage():
                    raise Conflict(f"No backup was made. {damage[0]}")
                digests = copy.evidence_digests()
            left_out = [sha256 for sha256 in digests if not _add_evidence(draft, blobs, sha256)]
            if with_peppers:
                draft.add_peppers(home.peppers())
            draft.finish(now, version)
    except OSError as error:
        raise Misconfigured(f"Cannot write the backup {path}: {error.strerror}.") from None
    source = home.pepper_file or "the 'pepper' settings"
    warnings = [LEFT_OUT.format(sha256) for sha256 in left_out]
    warnings.append(WITH_PEPPERS if with_peppers else WITHOUT_PEPPERS.format(source))
    return Backup(path, now, version, len(digests) - len(left_out), with_peppers, warnings)


def restore(
    database: Database,
    blobs: Blobs,
    home: Home,
    backups: Backups,
    calendar: Calendar,
    caller: LocalPrincipal,
    path: Path,
    now: datetime,
) -> Restoration:
    """Restore a backup. All checks and changes are made on a copy, which is installed last."""
    file = _file(database, "pg_restore")
    try:
        home.require_own(file.path)
        backup = backups.open(path)
        joined = _joined_peppers(home, backup)
        peppers = joined or home.peppers()
        file.require_unused()
        home.make()
        with file.replacement(backup.database, peppers) as replacement:
            restored = replacement.database
            restored.upgrade()
            restored.store.read(keys.has_new_pepper, restored.keyring, caller)
            carried = _carry_over(database, file, replacement, now)
            restored.end_sessions()
            keys.check(restored.store, restored.keyring, caller)
            lost, differences = restored.store.write(
                recovery.resume,
                caller,
                calendar,
                restored.unfinished_executions(),
                backup.time,
                carried or CarriedOver(),
            )
            for content in backup.evidence():
                _put_evidence(blobs, content)
            if joined:
                home.save_peppers(joined)
            replaced = replacement.install(now)
    except OSError as error:
        raise Misconfigured(f"Cannot restore: {error.strerror} ({error.filename}).") from None
    kept, removed, undone = (_named(differences, f) for f in (Fate.KEPT, Fate.REMOVED, Fate.UNDONE))
    warnings = [*_warnings_about_unknowns(carried), *([LOST] if lost else []), SESSIONS_ENDED]
    return Restoration(
        backup.time, replaced, kept, removed, undone if carried else None, lost, warnings
    )


def _file(database: Database, postgres_tool: str) -> DatabaseFile:
    if database.file is None:
        raise Misconfigured(
            f"This works only on SQLite; on PostgreSQL use {postgres_tool}, and copy the evidence "
            "folder and the peppers yourself."
        )
    return database.file


def _add_evidence(draft: BackupDraft, blobs: Blobs, sha256: str) -> bool:
    """Copy an evidence file into the backup.

    Return False if it is lost, so the backup can go on.
    """
    try:
        with blobs.open(sha256) as content:
            draft.add_evidence(sha256, content)
    except Unavailable:
        return False
    return True


def _put_evidence(blobs: Blobs, content: BinaryIO) -> None:
    draft = blobs.draft()
    try:
        while chunk := content.read(CHUNK):
            draft.write(chunk)
        draft.keep()
    finally:
        draft.discard()


def _joined_peppers(home: Home, backup: StoredBackup) -> Sequence[Secret]:
    """Merge the backup's peppers with the home's, or return nothing if the home's file needs no
    change.

    The home's own peppers are kept, because the replaced database still needs them.
    """
    if home.pepper_file is None or not (backed_up := backup.peppers()):
        return ()
    present = home.peppers() if home.has_peppers() else ()
    return list(dict.fromkeys([*home.old_peppers, *backed_up, *present]))


def _carry_over(
    present: Database, file: DatabaseFile, replacement: Replacement, now: datetime
) -> CarriedOver | None:
    """Copy later changes from the *present* database into the replacement, without modifying it.

    Returns None if there is no present database that this program can read.
    """
    source = file.path
    try:
        if (version := present.version()) is None:
            return None
        if version != present.latest_version:
            with file.copy(source := replacement.folder / "replaced") as copy:
                copy.upgrade()
    except (Misconfigured, Unavailable):
        return None
    try:
        intact = not present.damage()
    except Unavailable:
        intact = False
    return replacement.database.carry_over(source, now, intact=intact)


def _named(differences: Sequence[Difference], fate: Fate) -> list[str]:
    return sorted({str(each) for each in differences if each.fate is fate})


def _warnings_about_unknowns(carried: CarriedOver | None) -> list[str]:
    """Return a warning for each thing that the restore could not find out."""
    if carried is None:
        return [CANNOT_TELL, NO_HISTORY]
    gaps = [NO_RECORD.format(name) for name in _named(carried.differences, Fate.UNKNOWN)]
    if not carried.is_later:
        gaps.append(NOT_LATER)
    if carried.unread:
        gaps.append(UNREAD.format(", ".join(carried.unread)))
    return gaps if carried.has_history else [*gaps, NO_HISTORY]
