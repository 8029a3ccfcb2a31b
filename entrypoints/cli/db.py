"""`db`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.entrypoints.cli.gates import refuse_password, unopened_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import cell, note, plain, print_json

if TYPE_CHECKING:
    from oncegate.entrypoints.library.db import Db
    from oncegate.entrypoints.views.maintenance import DatabaseStatus

commands = typer.Typer(help="Upgrade, check, compact, back up and restore.", no_args_is_help=True)


@commands.command()
def status(context: typer.Context, as_json: Json = False) -> None:
    """Show the database's version, and the one that this program needs."""
    _print_version(_db(context).status(), as_json)


@commands.command()
def upgrade(context: typer.Context, as_json: Json = False) -> None:
    """Bring the database to this program's version."""
    _print_version(_db(context).upgrade(), as_json)


@commands.command()
def downgrade(
    context: typer.Context,
    to: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Go back to this one, such as 0002."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Go one version back, unless that would drop data."""
    _print_version(_db(context).downgrade(to=to), as_json)


@commands.command()
def check(context: typer.Context, as_json: Json = False) -> None:
    """Look for damage in the database, its peppers and its evidence."""
    checkup = _db(context).check()
    if as_json:
        print_json(checkup)
    else:
        print(*map(plain, checkup.problems or ["No problem was found."]), sep="\n")
    if checkup.problems:
        raise typer.Exit(1)


@commands.command()
def compact(context: typer.Context, as_json: Json = False) -> None:
    """Give unused space back to the disk. Stop every server and worker first."""
    done = _db(context).compact()
    if as_json:
        print_json(done)
    else:
        before, after = (f"{size / 2**20:.1f} MiB" for size in (done.size_before, done.size_after))
        print(f"The database took {before}, and now takes {after}.")


@commands.command()
def backup(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A folder to make.")],
    with_peppers: Annotated[
        bool, typer.Option("--with-peppers", help="Include the keys that decrypt it.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Copy the database and its evidence, even while they are in use."""
    made = _db(context).backup(path, with_peppers=with_peppers)
    if as_json:
        print_json(made)
    else:
        print(f"Backed up to {cell(made.path)}. Files of evidence: {made.evidence}.")
    for warning in made.warnings:
        note(warning)


@commands.command()
def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A folder that 'db backup' made.")],
    as_json: Json = False,
) -> None:
    """Put a backup in the database's place, keeping the old one beside it."""
    done = _db(context).restore(path)
    if as_json:
        print_json(done)
    else:
        print(f"Restored the backup of {cell(done.backup_time)}.")
        if done.replaced:
            print(f"The database that was here is kept as {cell(done.replaced)}.")
        for name in done.kept:
            print(f"Kept as it was changed since: {plain(name)}")
        for name in done.removed:
            print(f"Removed, as it was made since: {plain(name)}")
        for name in done.undone or ():
            print(f"Back as it was then: {plain(name)}")
        for execution_id in done.lost:
            print(f"Now LOST: execution {execution_id}")
    for warning in done.warnings:
        note(warning)


@commands.command()
def copy(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="An empty PostgreSQL database; set PGPASSWORD.")],
    schema: Annotated[
        str | None, typer.Option(metavar="NAME", help="Into this schema, for 'database_schema'.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy everything into PostgreSQL. Stop every server and worker first."""
    refuse_password(url)
    told = 0

    def tell(done: int, total: int) -> None:
        nonlocal told
        if (tenths := 10 * done // total) > told:
            told = tenths
            note(f"Copied {done} of {total} rows{'; checking them' if done == total else ''}.")

    copied = _db(context).copy(url, schema=schema, progress=tell)
    if as_json:
        print_json(copied)
    else:
        print(f"All {sum(copied.rows.values())} rows are in PostgreSQL, and match.")
    note(
        "Keep the source stopped. Start every node with the new 'database', the same pepper and "
        "the same evidence folder."
    )


def _db(context: typer.Context) -> "Db":
    """Not from `open_gate`, which refuses the very databases that need these commands."""
    return unopened_gate(context).db


def _print_version(status: "DatabaseStatus", as_json: bool) -> None:
    if as_json:
        print_json(status)
    elif status.version == status.latest:
        print(f"The database is at version {status.version}, the latest.")
    else:
        version = status.version or "none"
        print(f"The database is at version {version}; this program needs {status.latest}.")
