"""Backing up a SQLite database with its evidence, and restoring it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oncegate.domain.errors import Conflict, Misconfigured, Unavailable
from oncegate.domain.principals import LocalPrincipal
from oncegate.domain.secret import Secret
from oncegate.ports.backups import BackupDraft, Backups, StoredBackup
from oncegate.ports.blobs import Blobs
from oncegate.ports.calendar import Calendar
from oncegate.ports.home import Home
from oncegate.ports.maintenance import Database, DatabaseFile, Revocable
from oncegate.usecases import keys, recovery

WITH_PEPPERS = "This backup holds the peppers: whoever reads it can decrypt the jobs' secrets."
WITHOUT_PEPPERS = "This backup is no use without the peppers: keep a copy of {} apart from it."
LEFT_OUT = "The evidence file {} is missing, unreadable or damaged, and was left out."
AFTER_RESTORE = (
    "Whatever was revoked, rotated, disabled, redefined or given a new password since the backup "
    "works again as it did then; repeat those changes before you serve.",
    "Idempotency keys and hooks' events since the backup are forgotten, so a retry runs again.",
    "Every session has ended, and schedules carry on from now.",
)
CANNOT_TELL = "There is no earlier database here that can be read, so the changes cannot be named."
LOST = "Executions that had not ended may have run since; find out before you rerun any."


@dataclass(frozen=True, slots=True)
class Backup:
    path: Path
    time: datetime
    version: str
    evidence: int
    has_peppers: bool
    warnings: Sequence[str]


@dataclass(frozen=True, slots=True)
class Restoration:
    backup_time: datetime
    replaced: Path | None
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
    """The database may be in use, and of any version up to this program's."""
    file = _file(database, "pg_dump")
    if (version := database.version()) is None:
        raise Conflict("The database is empty, so there is nothing to back up.")
    try:
        with backups.draft(path) as draft:
            # The database goes first, because a file or pepper is on disk before a row names it.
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
    """Everything is checked and prepared on a copy, which replaces the database last of all."""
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
            restored.end_sessions()
            keys.check(restored.store, restored.keyring, caller)
            lost = restored.unfinished_executions()
            restored.store.write(recovery.resume, caller, calendar, lost, backup.time)
            undone = _undone(restored.revocables(now), database, now)
            for content in backup.evidence():
                _put_evidence(blobs, content)
            if joined:
                home.save_peppers(joined)
            replaced = replacement.install(now)
    except OSError as error:
        raise Misconfigured(f"Cannot restore: {error.strerror} ({error.filename}).") from None
    warnings = [*AFTER_RESTORE]
    if undone is None:
        warnings.append(CANNOT_TELL)
    if lost:
        warnings.append(LOST)
    return Restoration(backup.time, replaced, undone, lost, warnings)


def _file(database: Database, postgres_tool: str) -> DatabaseFile:
    if database.file is None:
        raise Misconfigured(
            f"This is for SQLite; on PostgreSQL use {postgres_tool}, and copy the evidence folder "
            "and the peppers yourself."
        )
    return database.file


def _add_evidence(draft: BackupDraft, blobs: Blobs, sha256: str) -> bool:
    """One lost file is no reason to go without a backup of all the rest."""
    try:
        with blobs.open(sha256) as content:
            draft.add_evidence(sha256, content)
    except Unavailable:
        return False
    return True


def _put_evidence(blobs: Blobs, content: bytes) -> None:
    draft = blobs.draft()
    try:
        draft.write(content)
        draft.keep()
    finally:
        draft.discard()


def _joined_peppers(home: Home, backup: StoredBackup) -> Sequence[Secret]:
    """What the home's file is to hold, or nothing if it stays as it is.

    The home keeps its own peppers too, because the replaced database still needs them.
    """
    if home.pepper_file is None or not (backed_up := backup.peppers()):
        return ()
    present = home.peppers() if home.has_peppers() else ()
    return list(dict.fromkeys([*home.old_peppers, *backed_up, *present]))


def _undone(
    restored: Mapping[str, Revocable], present: Database, now: datetime
) -> list[str] | None:
    """Name what is in force again, though it had since been ended or given other terms."""
    try:
        if present.version() is None:
            return None
        since = present.revocables(now)
    except (Misconfigured, Unavailable):
        return None
    return sorted(
        name
        for name, then in restored.items()
        if then.in_force and name in since and _was_changed(then, since[name])
    )


def _was_changed(then: Revocable, since: Revocable) -> bool:
    return not since.in_force or any(then.terms[key] != since.terms[key] for key in since.terms)
