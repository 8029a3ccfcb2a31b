"""`notify`."""

from typing import Annotated

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import print_json, table

commands = typer.Typer(
    help="Try out alerts and webhooks, and send those that wait.", no_args_is_help=True
)

_COLUMNS = {"RECEIVER": "origin", "KIND": "kind", "DELIVERED": "delivered", "ANSWER": "answer"}
_NAMED = {"NAME": "name", **_COLUMNS}


@commands.command("test")
def send_samples(
    context: typer.Context,
    job: Annotated[
        str | None, typer.Argument(help="Without one, the setting 'notify' is tested.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Send a sample to each receiver of a job. It exits with 1 unless all accept it."""
    results = open_gate(context).notify.test(job)
    table(results, _NAMED if any(each.name for each in results) else _COLUMNS, as_json)
    if not all(result.delivered for result in results):
        raise typer.Exit(1)


@commands.command("send-now")
def send_now(
    context: typer.Context,
    job: Annotated[
        str | None, typer.Argument(help="Without one, all jobs and the gate's own alerts.")
    ] = None,
    as_json: Json = False,
) -> None:
    """End the pause of the deliveries that wait for a retry. A worker then sends them."""
    count = open_gate(context).notify.send_now(job)
    if as_json:
        print_json({"count": count})
    else:
        print(f"Deliveries that waited for a retry and are now due: {count}")
