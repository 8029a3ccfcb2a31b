"""The options that go before a command, and the table of commands."""

from pathlib import Path
from typing import Annotated

import typer

from oncegate.entrypoints.cli import (
    access,
    audit,
    call,
    db,
    devices,
    executions,
    hooks,
    jobs,
    keys,
    notify,
    quickstart,
    running,
    status,
    tenants,
    tls,
    tokens,
    trusts,
    users,
    workers,
)
from oncegate.entrypoints.cli.gates import Place

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("oncegate", version("oncegate"))
        raise typer.Exit


@app.callback()
def root(
    context: typer.Context,
    home: Annotated[
        str,
        typer.Option(
            envvar="ONCEGATE_HOME", metavar="DIR", help="The folder of the database and keys."
        ),
    ] = ".oncegate",
    database: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL", help="A SQLite path, or a PostgreSQL URL without its password."
        ),
    ] = None,
    tenant: Annotated[str, typer.Option(metavar="NAME", help="The tenant to act in.")] = "default",
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Let other systems, people and devices start your jobs safely.

    To see it work, run 'oncegate quickstart'.
    """
    if "" in (home, database):  # a shell variable that was not set must not mean "here"
        context.fail("--home and --database cannot be empty.")
    context.obj = Place(Path(home), database, tenant)


app.command()(quickstart.quickstart)
app.command()(running.init)
app.command()(running.serve)
app.command()(running.worker)
app.command()(status.status)
app.command()(call.call)
app.add_typer(jobs.commands, name="jobs")
app.add_typer(executions.commands, name="executions")
app.add_typer(workers.workers, name="workers")
app.add_typer(workers.pools, name="pools")
app.add_typer(notify.commands, name="notify")
app.add_typer(tokens.commands, name="tokens")
app.add_typer(trusts.commands, name="trusts")
app.add_typer(users.commands, name="users")
app.add_typer(access.commands, name="access")
app.add_typer(devices.commands, name="devices")
app.add_typer(hooks.commands, name="hooks")
app.add_typer(tenants.commands, name="tenants")
app.add_typer(audit.commands, name="audit")
app.add_typer(keys.commands, name="keys")
app.add_typer(tls.commands, name="tls")
app.add_typer(db.commands, name="db")
