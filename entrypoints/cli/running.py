"""`init`, `serve` and `worker`."""

from pathlib import Path
from typing import Annotated

import typer

from oncegate.entrypoints.cli.gates import create_gate, import_gate, open_gate
from oncegate.entrypoints.cli.printing import note

App = Annotated[
    str | None,
    typer.Option(metavar="MODULE:GATE", help="Use your own Gate, with its Python jobs."),
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")]


def init(context: typer.Context) -> None:
    """Make the home, its database and its keys. What exists is kept."""
    note(f"The home {create_gate(context)._core.home} is ready.")


def serve(
    context: typer.Context,
    host: str = "127.0.0.1",
    port: Port = 8080,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    no_worker: Annotated[bool, typer.Option("--no-worker")] = False,
    app: App = None,
) -> None:
    """Serve the three doors and the console, and run jobs."""
    from oncegate.entrypoints import server

    gate = import_gate(context, app) if app else open_gate(context)
    server.serve(gate, host, port, tls_cert, tls_key, worker=not no_worker)


def worker(context: typer.Context, app: App = None) -> None:
    """Schedule and run jobs, without serving HTTP."""
    from oncegate.entrypoints import server

    server.work(import_gate(context, app) if app else open_gate(context))
