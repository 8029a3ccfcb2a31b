"""`jobs`."""

from pathlib import Path
from typing import Annotated

import typer

from oncegate.domain.params import Param, from_texts
from oncegate.entrypoints.cli import executions, printing
from oncegate.entrypoints.cli.gates import open_gate, runtime_of, unopened_gate
from oncegate.entrypoints.cli.options import Json, Key, Params, Wait, pairs
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows, table

commands = typer.Typer(help="Define, look at and start jobs.", no_args_is_help=True)

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job's name or id.")]

COLUMNS = {
    "ID": "id",
    "NAME": "job_name",
    "GROUP": "job_group",
    "ENABLED": "enabled",
    "SCHEDULE": "schedules",
    "NEXT": "next_fire_time",
    "LAST": "last_execution_status",
}


@commands.command()
def apply(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A job file, in TOML.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the jobs that have left this file.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store all of a job file, or none of it."""
    changes = open_gate(context).jobs.apply(file, dry_run=dry_run, prune=prune)
    table(changes, {"JOB": "name", "ACTION": "action", "KEYS": "keys"}, as_json)
    if dry_run:
        note("This was a dry run: nothing has changed.")


@commands.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List the jobs."""
    table(open_gate(context).jobs.list(), COLUMNS, as_json)


@commands.command()
def show(context: typer.Context, job: Job, as_json: Json = False) -> None:
    """Show a job's definition, with stored values masked."""
    printing.show(open_gate(context).jobs.show(job), as_json, but={"schedule"})


@commands.command()
def enable(context: typer.Context, job: Job, as_json: Json = False) -> None:
    """Let a job be started again."""
    printing.show(open_gate(context).jobs.enable(job), as_json, but={"schedule"})


@commands.command()
def disable(context: typer.Context, job: Job, as_json: Json = False) -> None:
    """Refuse a job's triggers and stop its schedule.

    What was accepted still runs.
    """
    printing.show(open_gate(context).jobs.disable(job), as_json, but={"schedule"})


@commands.command()
def run(
    context: typer.Context,
    job: Job,
    params: Params = None,
    key: Key = None,
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Start a job, for 'serve' or 'worker' to run."""
    texts, gate = pairs(params), open_gate(context)
    declared = [Param(each.name, each.type) for each in gate.jobs.show(job).params] if texts else []
    execution = gate.trigger(job, key=key, params=from_texts(declared, texts))
    executions.report(gate, execution, wait, as_json)


@commands.command("next")
def next_(
    context: typer.Context,
    expression: Annotated[
        str, typer.Argument(metavar="EXPRESSION", help="A schedule in quotes: '0 9 * * 1-5'.")
    ],
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="An IANA name.")] = "UTC",
    after: Annotated[
        str | None, typer.Option(metavar="TIME", show_default="now", help="UTC unless it says.")
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many.")] = 5,
    as_json: Json = False,
) -> None:
    """Show when a schedule would fire. Needs no home."""
    gate = unopened_gate(context)
    times = gate.jobs.next(expression, timezone=timezone, after=after, count=count)
    if as_json:
        return print_json(times)
    zone = runtime_of(gate).calendar.tzinfo(timezone)
    return print_rows([[cell(time), f"{time.astimezone(zone):%a %F %T %Z}"] for time in times])
