"""`workers` and `pools`."""

import typer

from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import note, table

workers = typer.Typer(help="Look at the processes that run jobs.", no_args_is_help=True)
pools = typer.Typer(help="Look at the limits that jobs share.", no_args_is_help=True)

WORKER_COLUMNS = {
    "NAME": "name",
    "LABELS": "labels",
    "VERSION": "version",
    "RUNNING": "running",
    "CONCURRENCY": "concurrency",
    "STARTED": "started_at",
}
POOL_COLUMNS = {
    "NAME": "name",
    "SIZE": "size",
    "IN USE": "in_use",
    "WAITING": "waiting",
    "SOURCE": "source",
}


@workers.command("list")
def list_workers(context: typer.Context, as_json: Json = False) -> None:
    """List the workers that are alive."""
    alive = open_gate(context).workers.list()
    table(alive, WORKER_COLUMNS, as_json)
    if not (alive or as_json):
        note("No worker is alive; start one with 'oncegate serve' or 'oncegate worker'.")


@pools.command("list")
def list_pools(context: typer.Context, as_json: Json = False) -> None:
    """List the pools, and how full each is."""
    table(open_gate(context).pools.list(), POOL_COLUMNS, as_json)
