"""`status`."""

import typer

from oncegate.entrypoints.cli.gates import open_transport
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.pauses import describe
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
    from oncegate.entrypoints.library.basics import Basics
    from oncegate.entrypoints.library.operations import Blocking

    found = Basics(open_transport(context), Blocking).status()
    for pause in () if as_json else found.pauses:
        print(describe(pause))
    if as_json:
        print_json(found)
    elif found.ok:
        print("Everything else is all right." if found.pauses else "Everything is all right.")
    else:
        table(found.concerns, COLUMNS, as_json)
        if found.cut:
            note(f"There are more of these kinds: {', '.join(found.cut)}.")
    raise typer.Exit(0 if found.ok else 1)
