"""`tenants`."""

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import table

commands = typer.Typer(help="See which tenants there are.", no_args_is_help=True)


@commands.command("list")
def list_tenants(context: typer.Context, as_json: Json = False) -> None:
    """List every tenant that has a job or a credential."""
    table(open_gate(context).tenants.list(), {"NAME": "name"}, as_json)
