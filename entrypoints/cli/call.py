"""`call`: a job of a remote gate, with its outcome as the exit status."""

import logging
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid, OncegateError, OutputNotShared
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.cli import prompts
from oncegate.entrypoints.cli.options import At, Delay, Json, Key, Params, SecretParams, Wait, pairs
from oncegate.entrypoints.cli.printing import note, print_json, print_output, show
from oncegate.entrypoints.cli.waiting import UNKNOWN, UNSUCCESSFUL

if TYPE_CHECKING:
    from oncegate.entrypoints.client import Client
    from oncegate.entrypoints.views import Execution


def call(
    context: typer.Context,
    job: Annotated[str, typer.Argument(metavar="JOB", help="Its name or id.")],
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Where the gate is served. Default: ONCEGATE_URL."
        ),
    ] = None,
    params: Params = None,
    secret_params: SecretParams = None,
    key: Key = None,
    at: At = None,
    delay: Delay = None,
    wait: Wait = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Wait, and print the job's shared output as it comes.")
    ] = False,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust only the certificates in it.")
    ] = None,
    retry_for: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to keep trying a gate that fails.")
    ] = "2m",
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --trust, if several trusts match.")
    ] = None,
    trust: Annotated[
        str | None, typer.Option(metavar="NAME", help="The trust to exchange an ID token with.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start a job of a remote gate, with the token in ONCEGATE_TOKEN or a pipeline's own."""
    from oncegate.entrypoints.client import Client, TriggerUnconfirmed, identity

    if (url := context.obj.url if url is None else url) is None:
        context.fail("Missing option '--url'.")
    try:
        texts, seconds = pairs(params), duration(retry_for).total_seconds()
    except Invalid as error:
        raise typer.BadParameter(error.detail, param_hint="--retry-for") from None
    token = os.environ.get("ONCEGATE_TOKEN") or None
    if token is None and not identity.is_available():
        note("Put a service token in the environment variable ONCEGATE_TOKEN.")
        raise typer.Exit(2)
    values = texts | prompts.secret_params(secret_params or (), texts)
    wait, follow = wait or follow, follow and not as_json
    key = str(uuid.uuid4()) if key is None else key
    client = Client(
        url, token or ..., ca_file=ca_file, retry_for=seconds, tenant=tenant, trust=trust
    )
    with client, _retries_noted():
        try:
            execution = client.trigger(
                job,
                key=key,
                params=values,
                params_as_text=True,
                not_secret=list(texts),
                run_at=at,
                delay=delay,
            )
        except TriggerUnconfirmed as error:
            note(error.detail)
            raise typer.Exit(UNKNOWN) from None
        except KeyboardInterrupt:
            note(f"The job may have started, so try again only with the key {key}.")
            raise
        note(f"{execution.job_name}: execution {execution.id}, key {key}")
        if wait:
            execution = _awaited(client, execution, follow)
    if as_json:
        print_json(execution)
    elif not wait:
        show(execution, as_json)
    elif not follow:
        print_output(execution.output or "")
    if wait and execution.status is not Status.SUCCESS:
        raise typer.Exit(UNSUCCESSFUL)


def _awaited(client: "Client", execution: "Execution", follow: bool) -> "Execution":
    said = None

    def progress(seen: "Execution") -> None:
        nonlocal said
        line = f"{seen.job_name}: {seen.status}"
        if seen.waiting_for not in (None, "worker"):  # Every run waits a moment for a worker.
            line += f", waiting for {seen.waiting_for}"
        line += f", attempt {seen.retry_count + 1}" if seen.retry_count else ""
        line += f" after {seen.duration / 1000:.1f} s" if seen.duration is not None else ""
        if line != said:
            note(said := line)

    progress(execution)
    try:
        if follow:
            _print_as_it_comes(client, execution)
        if execution.status.final:
            return execution
        with _spinner():
            return client.wait(execution.id, progress=progress)
    except OncegateError as error:
        note(f"{error.detail.rstrip('.')}; how the execution ends is unknown.")
        raise typer.Exit(UNKNOWN) from None


def _print_as_it_comes(client: "Client", execution: "Execution") -> None:
    try:
        for text in client.follow(execution.id):
            print_output(text)
    except OutputNotShared:
        note(f"{execution.job_name}: there is no output to follow, because it is not shared.")


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn()
    spinner = Progress(*columns, console=Console(stderr=True), transient=True)
    spinner.add_task("waiting")
    return spinner


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _retries_noted() -> Iterator[None]:
    log, notes = logging.getLogger("oncegate.client"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    try:
        yield
    finally:
        log.removeHandler(notes)
