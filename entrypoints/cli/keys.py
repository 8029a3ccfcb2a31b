"""`keys`."""

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import note, print_json

commands = typer.Typer(help="Change the pepper.", no_args_is_help=True)


@commands.command()
def rotate(context: typer.Context, as_json: Json = False) -> None:
    """Move to a new pepper. Existing tokens keep working."""
    rotation = open_gate(context).keys.rotate()
    if as_json:
        print_json(rotation)
    else:
        print(f"New tokens and all jobs now use the pepper {rotation.pepper_id}.")
        for old in rotation.old_peppers:
            fate = "is still needed" if old.needed else "is needed only by earlier backups"
            print(f"Old pepper {old.position} ({old.id}) {fate}.")
    note("Keep a copy of the new pepper: later backups cannot be restored without it.")
