"""`tls`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from oncegate.domain.durations import duration
from oncegate.domain.errors import Conflict, Misconfigured
from oncegate.entrypoints.cli.gates import unopened_runtime
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows

commands = typer.Typer(help="Make a certificate for 'serve'.", no_args_is_help=True)


@commands.command()
def self_signed(
    context: typer.Context,
    hosts: Annotated[
        list[str],
        typer.Option("--host", metavar="NAME", help="A name or address to serve as. Repeatable."),
    ],
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", show_default="the home", help="Where to write."),
    ] = None,
    expires: Annotated[str, typer.Option(metavar="DURATION", help="How long it lasts.")] = "365d",
    as_json: Json = False,
) -> None:
    """Write tls-cert.pem and tls-key.pem. Replaces neither."""
    from oncegate.entrypoints.bootstrap import security

    runtime = unopened_runtime(context)
    folder = (folder or runtime.home).absolute()
    if not folder.is_dir():
        raise Misconfigured(f"There is no folder {folder}; run 'oncegate init', or give a --dir.")
    files = {"cert": folder / "tls-cert.pem", "key": folder / "tls-key.pem"}
    for path in filter(os.path.lexists, files.values()):
        raise Conflict(f"{path} exists; move it away first, or give another --dir.")
    certificate, key = security.self_signed(hosts, runtime.now(), duration(expires))
    _write(files["key"], key.value, 0o600)
    _write(files["cert"], certificate, 0o644)
    if as_json:
        print_json(files)
    else:
        print_rows([[name, cell(path)] for name, path in files.items()])
        note("Serve with --tls-cert and --tls-key, and give clients the certificate to trust.")


def _write(path: Path, text: str, mode: int) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w") as file:
        file.write(text)
