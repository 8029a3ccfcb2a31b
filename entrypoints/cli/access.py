"""`access`."""

from typing import Annotated

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import table

commands = typer.Typer(help="Review who can start jobs.", no_args_is_help=True)

COLUMNS = {"KIND": "kind", "NAME": "name", "THROUGH": "through", "ID": "id"}


@commands.command()
def who(
    context: typer.Context,
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job's name or id.")],
    as_json: Json = False,
) -> None:
    """List everything that can start a job.

    Whoever can run these commands can start it too, and is not listed.
    """
    table(open_gate(context).access.who(job), COLUMNS, as_json)
