"""`status`."""

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import note, print_json, table

COLUMNS = {
    "KIND": "kind",
    "NAME": "subject",
    "WHAT": "text",
    "TIME": "time",
    "EXECUTION": "execution_id",
}


def status(context: typer.Context, as_json: Json = False) -> None:
    """Say what needs attention now. It exits with 1 if anything does."""
    found = open_gate(context).status()
    if as_json:
        print_json(found)
    elif found.ok:
        print("Everything is all right.")
    else:
        table(found.concerns, COLUMNS, as_json)
        if found.cut:
            note(f"There are more of these kinds: {', '.join(found.cut)}.")
    raise typer.Exit(0 if found.ok else 1)
