"""`init`, `serve` and `worker`."""

from pathlib import Path
from typing import Annotated

import typer

from oncegate.entrypoints.cli.gates import import_gate, open_gate, runtime_of
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import note, print_json

LOOPBACK, PORT = "127.0.0.1", 8080

App = Annotated[
    str | None,
    typer.Option(metavar="MODULE:GATE", help="Use your own Gate, with its Python jobs."),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="LABEL", help="Also run the jobs whose 'runs_on' needs it. Repeatable."
    ),
]
OnlyLabelled = Annotated[
    bool, typer.Option("--only-labelled", help="Run only the jobs that set 'runs_on'.")
]


def init(context: typer.Context, as_json: Json = False) -> None:
    """Make the home, its database and its keys.

    What exists is kept.
    """
    home = runtime_of(open_gate(context, create=True)).home
    if as_json:
        print_json({"home": home})
    else:
        note(f"The home {home} is ready." if home.is_dir() else "The database is ready.")


def serve(
    context: typer.Context,
    host: Annotated[
        str | None,
        typer.Option(metavar="NAME", show_default=LOOPBACK, help="Any but loopback needs TLS."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", show_default=str(PORT), help="0 picks one."),
    ] = None,
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Listen on a Unix socket instead.")
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate and its chain, as PEM.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, as PEM.")] = None,
    workers: Annotated[
        int, typer.Option(min=1, metavar="N", help="Processes. More than one needs redis_url.")
    ] = 1,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave running jobs to 'oncegate worker'.")
    ] = False,
    app: App = None,
    labels: Labels = None,
    only_labelled: OnlyLabelled = False,
) -> None:
    """Serve the API and the console, and run jobs."""
    from oncegate.entrypoints.server import limits, listeners, serving

    if socket is not None and (host, port) != (None, None):
        raise typer.BadParameter("it takes the place of --host and --port.", param_hint="--socket")
    if labels and no_worker:
        raise typer.BadParameter(
            "with --no-worker there is nothing to label.", param_hint="--label"
        )
    tls = listeners.tls_context(tls_cert, tls_key)
    gate = open_gate(context) if app is None else import_gate(context, app)
    if labels:
        runtime_of(gate).set_labels(labels)
    if only_labelled:
        runtime_of(gate).take_only_labelled()
    limits.require_shared_limits(runtime_of(gate), workers)
    if socket is None:
        place = listeners.on_port(host or LOOPBACK, PORT if port is None else port, tls)
    else:
        place = listeners.on_path(socket, tls)
    with place as listener:
        serving.serve(runtime_of(gate), listener, processes=workers, worker=not no_worker)


def worker(
    context: typer.Context,
    app: App = None,
    run_as: Annotated[
        list[str] | None,
        typer.Option(metavar="USER", help="Run only this user's commands, as that user. Repeats."),
    ] = None,
    labels: Labels = None,
    only_labelled: OnlyLabelled = False,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Work for the gate at this address, without a home."
        ),
    ] = None,
    credential: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What 'devices issue --kind worker --json' printed."),
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust only this certificate authority.")
    ] = None,
) -> None:
    """Schedule and run jobs, without serving HTTP. With --url, run the jobs of a gate elsewhere.

    On SIGTERM or Ctrl-C it takes no more, and lets those that run end.
    """
    if url is not None or credential or ca_file:
        if url is None or credential is None:
            context.fail("A remote worker needs both --url and --credential.")
        if labels:
            context.fail("A remote worker's labels are in its credential; see 'devices update'.")
        if app:
            context.fail("--app needs the gate's database, so it cannot be used with --url.")
        from oncegate.entrypoints.remote import launch

        launch.become_worker(url, credential, ca_file, run_as or ())
    from oncegate.entrypoints.server.process import work

    runtime = runtime_of(open_gate(context) if app is None else import_gate(context, app))
    if run_as:
        runtime.run_as(run_as)
    if labels:
        runtime.set_labels(labels)
    if only_labelled:
        runtime.take_only_labelled()
    work(runtime)
