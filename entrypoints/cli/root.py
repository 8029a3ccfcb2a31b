"""The options that go before a command, and the table of commands."""

from pathlib import Path
from typing import Annotated

import typer

from oncegate.entrypoints.cli import call, db, keys, running
from oncegate.entrypoints.cli.gates import Place

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True)


@app.callback()
def root(
    context: typer.Context,
    home: Annotated[
        Path,
        typer.Option(
            envvar="ONCEGATE_HOME", metavar="DIR", help="The folder of the database and keys."
        ),
    ] = Path(".oncegate"),
    database: Annotated[
        str | None,
        typer.Option(metavar="PATH|URL", help="A SQLite path, or a PostgreSQL URL."),
    ] = None,
    tenant: Annotated[str, typer.Option(metavar="NAME", help="Whose things to see.")] = "default",
) -> None:
    """Let other systems, people and devices start your jobs safely."""
    context.obj = Place(home, database, tenant)


# A single command is `app.command()(module.function)`. A noun's module has a
# `commands = typer.Typer(help=...)`, and is `app.add_typer(module.commands, name=...)`.
app.command()(running.init)
app.command()(running.serve)
app.command()(running.worker)
app.command()(call.call)
app.add_typer(keys.commands, name="keys")
app.add_typer(db.commands, name="db")
