"""`db`."""

import typer

from oncegate.entrypoints.cli.gates import refuse_password
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import cell, note, plain
from oncegate.entrypoints.library.db import Db
from oncegate.entrypoints.views.maintenance import (
    Backup,
    Checkup,
    Compaction,
    Copy,
    DatabaseStatus,
    Restoration,
)

group = Group(Db)


@group.command(Db.status)
@group.command(Db.upgrade)
@group.command(Db.downgrade)
def report_version(call: Call[DatabaseStatus]) -> None:
    status = call()
    is_latest = status.version == status.latest
    verdict = ", the latest" if is_latest else f"; this program needs {status.latest}"
    call.report(status, f"The database is at version {status.version or 'none'}{verdict}.")


@group.command(Db.check)
def check(call: Call[Checkup]) -> None:
    checkup = call()
    call.report(checkup, *map(plain, checkup.problems or ["No problem was found."]))
    if checkup.problems:
        raise typer.Exit(1)


@group.command(Db.compact)
def compact(call: Call[Compaction]) -> None:
    done = call()
    before, after = (f"{size / 2**20:.1f} MiB" for size in (done.size_before, done.size_after))
    call.report(done, f"The database took {before}, and now takes {after}.")


@group.command(Db.backup)
def backup(call: Call[Backup]) -> None:
    call.report(made := call())
    for warning in made.warnings:
        note(warning)


@group.command(Db.restore)
def restore(call: Call[Restoration]) -> None:
    done = call()
    replaced = f"The database that was here is kept as {cell(done.replaced)}."
    call.report(
        done,
        f"Restored the backup of {cell(done.backup_time)}.",
        *([replaced] if done.replaced else []),
        *(f"Kept as it was changed since: {plain(name)}" for name in done.kept),
        *(f"Removed, as it was made since: {plain(name)}" for name in done.removed),
        *(f"Back as it was then: {plain(name)}" for name in done.undone or ()),
        *(f"Now LOST: execution {execution_id}" for execution_id in done.lost),
    )
    for warning in done.warnings:
        note(warning)


@group.command(Db.copy)
def copy(call: Call[Copy]) -> None:
    refuse_password(call.arguments["url"])
    told = 0

    def tell(done: int, total: int) -> None:
        nonlocal told
        if (tenths := 10 * done // total) > told:
            told = tenths
            note(f"Copied {done} of {total} rows{'; checking them' if done == total else ''}.")

    copied = call(progress=tell)
    call.report(copied, f"All {sum(copied.rows.values())} rows are in PostgreSQL, and match.")
    note(
        "Keep the source stopped. Start every node with the new 'database', the same pepper and "
        "the same evidence folder."
    )
