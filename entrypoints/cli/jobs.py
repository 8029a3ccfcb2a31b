"""`jobs`."""

import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from oncegate.domain import filters
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import Param, from_texts
from oncegate.domain.runs.secret_params import refuse_as_arguments
from oncegate.entrypoints import remarks
from oncegate.entrypoints.cli import executions, printing, prompts
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate, runtime_of, unopened_gate
from oncegate.entrypoints.cli.grants import open_gate_to_add
from oncegate.entrypoints.cli.options import At, Delay, Json, Key, Params, SecretParams, Wait, pairs
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows, table

commands = typer.Typer(help="Define, look at and start jobs.", no_args_is_help=True)

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job's name or id.")]
File = Annotated[Path, typer.Argument(metavar="FILE", help="A job file, in TOML.")]

MAX_CRONTAB_MIB = 4
PROGRESS_EVERY = 500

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
    file: File,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the jobs and pools that left this file.")
    ] = False,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", show_default="the file's name", help="What the jobs belong to."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Store all of a job file, or none of it."""
    jobs = open_gate_to_add(context).jobs
    changes = jobs.apply(file, dry_run=dry_run, prune=prune, source=source)
    columns = {"ACTION": "action", "KEYS": "keys"}
    if as_json:
        print_json(changes)
    else:
        table([each for each in changes if each.kind == "job"], {"JOB": "name", **columns}, False)
        if of_pools := [each for each in changes if each.kind == "pool"]:
            print()
            table(of_pools, {"POOL": "name", **columns}, False)
    for sentence in remarks.sentences((each.name, each.remarks) for each in changes):
        note(sentence)
    if dry_run:
        note("This was a dry run: nothing has changed.")


@commands.command()
def check(context: typer.Context, file: File, as_json: Json = False) -> None:
    """Find the mistakes in a job file. Needs no home."""
    jobs = unopened_gate(context).jobs.check(file)
    if as_json:
        print_json(jobs)
    else:
        print(f"The file is valid, and defines {len(jobs)} job{'' if len(jobs) == 1 else 's'}.")
    for sentence in remarks.sentences((each.name, each.remarks) for each in jobs):
        note(sentence)


@commands.command()
def schema(context: typer.Context, as_json: Json = False) -> None:
    """Print a JSON Schema of job files, for editors. Needs no home."""
    print_json(unopened_gate(context).jobs.schema())


@commands.command()
def import_crontab(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A crontab, or - for stdin.")],
    system: Annotated[
        bool, typer.Option("--system", help="It has a user column, as /etc/crontab does.")
    ] = False,
    busybox: Annotated[
        bool, typer.Option("--busybox", help="BusyBox's crond ran it, as on Alpine Linux.")
    ] = False,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", show_default="this machine's", help="An IANA name."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a crontab as a job file. Needs no home.

    Each line whose behaviour will differ is named on stderr.
    """
    jobs = unopened_gate(context).jobs
    imported = jobs.import_crontab(
        _crontab(file), system=system, timezone=timezone, busybox=busybox
    )
    if as_json:
        print_json(imported)
    else:
        sys.stdout.buffer.write(imported.toml.encode())  # TOML is UTF-8 in any locale.
    for remark in imported.remarks:
        note(remark)


@commands.command("list")
@filtered_by(filters.Jobs)
def list_(context: typer.Context, where: Given, as_json: Json = False) -> None:
    """List the jobs."""
    table(open_gate(context).jobs.list(**where), COLUMNS, as_json)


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
    gate = open_gate(context)
    disabled = gate.jobs.disable(job)
    printing.show(disabled, as_json, but={"schedule"})
    if count := gate.executions.count_waiting(job):
        note(
            f"Executions that still wait, and will run: {count:,}. To cancel them, run "
            f"'oncegate executions cancel --job {disabled.job_name} --waiting'."
        )


@commands.command()
def run(
    context: typer.Context,
    job: Job,
    params: Params = None,
    secret_params: SecretParams = None,
    key: Key = None,
    at: At = None,
    delay: Delay = None,
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Start a job, for 'serve' or 'worker' to run."""
    texts, gate = pairs(params), open_gate(context)
    shown = gate.jobs.show(job).params if texts or secret_params else []
    declared = [Param(each.name, each.type, secret=each.secret) for each in shown]
    refuse_as_arguments(declared, texts)
    values = from_texts(declared, texts | prompts.secret_params(secret_params or (), texts))
    execution = gate.trigger(job, key=key, params=values, run_at=at, delay=delay)
    executions.report(gate, execution, wait, as_json)


@commands.command()
def backfill(
    context: typer.Context,
    job: Job,
    since: Annotated[
        str, typer.Option(metavar="TIME", help="A time (UTC unless it says), or this long ago: 8d.")
    ],
    until: Annotated[
        str | None, typer.Option(metavar="TIME", show_default="now", help="The last time to cover.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show which slots are missing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also start slots whose success may be forgotten.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Start each past slot that has not succeeded.

    Slots that are under way are left alone, so it is safe to repeat.
    """
    jobs = open_gate(context).jobs
    slots = jobs.backfill(
        job, since=since, until=until, dry_run=dry_run, force=force, progress=_note_progress
    )
    table(slots, {"SLOT": "time", "ACTION": "action", "EXECUTION": "execution_id"}, as_json)
    counts = Counter(slot.action for slot in slots)
    summary = ", ".join(f"{count:,} {action}" for action, count in sorted(counts.items()))
    note(f"Slots: {summary}." if slots else "The schedule has no slot in that period.")
    if dry_run:
        note("This was a dry run: nothing has changed.")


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


def _note_progress(done: int, total: int) -> None:
    if done < total and done % PROGRESS_EVERY == 0:
        note(f"{done:,} of {total:,} slots so far.")


def _crontab(file: Path) -> str:
    limit = MAX_CRONTAB_MIB * 2**20
    try:
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
            data = stream.read(limit + 1)
        if len(data) > limit:
            raise Invalid(f"The crontab is over the limit of {MAX_CRONTAB_MIB} MiB.")
        return data.decode()
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} is not UTF-8 text; save the crontab as UTF-8.") from None
