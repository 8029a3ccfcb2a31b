"""`jobs`."""

import sys
from collections import Counter
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import Param, from_texts
from oncegate.domain.runs.secret_params import refuse_as_arguments
from oncegate.entrypoints import remarks
from oncegate.entrypoints.cli import executions, plans, prompts
from oncegate.entrypoints.cli.gates import open_transport
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.options import Params, SecretParams, Wait, pairs
from oncegate.entrypoints.cli.printing import cell, note, print_json, print_rows, show
from oncegate.entrypoints.library.basics import Basics
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.library.jobs import Jobs
from oncegate.entrypoints.library.operations import Blocking
from oncegate.entrypoints.views import ExecutionDetail, Job, JobChange
from oncegate.entrypoints.views.changes import PastChange
from oncegate.entrypoints.views.jobs import CheckedJob, ImportedCrontab
from oncegate.entrypoints.views.queueing import BackfillSlot
from oncegate.usecases.jobs.history import MOST as MOST_CHANGES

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
SLOT_COLUMNS = {"SLOT": "time", "ACTION": "action", "EXECUTION": "execution_id"}
DRY_RUN = "This was a dry run: nothing has changed."

group = Group(
    Jobs, {Job: COLUMNS, BackfillSlot: SLOT_COLUMNS}, show=partial(show, but={"schedule"})
)


@group.command(Jobs.apply)
def apply(call: Call[list[JobChange]]) -> None:
    changes = call()
    if call.as_json:
        print_json(changes)
    else:
        plans.print_plan(changes)
    for sentence in remarks.sentences((each.name, each.remarks) for each in changes):
        note(sentence)
    if call.arguments["dry_run"]:
        note(DRY_RUN)


@group.command(Jobs.history)
def history(call: Call[list[PastChange]]) -> None:
    (print_json if call.as_json else plans.print_history)(changes := call())
    if len(changes) == MOST_CHANGES:
        note(f"These are the latest {MOST_CHANGES}; 'oncegate audit list --job JOB' has them all.")


@group.command(Jobs.check)
def check(call: Call[list[CheckedJob]]) -> None:
    jobs = call()
    kind = "folder" if Path(call.arguments["file"]).is_dir() else "file"
    call.report(
        jobs, f"The {kind} is valid, and defines {len(jobs)} job{'' if len(jobs) == 1 else 's'}."
    )
    for sentence in remarks.sentences((each.name, each.remarks) for each in jobs):
        note(sentence)


@group.command(Jobs.schema)
def schema(call: Call[object]) -> None:
    print_json(call())


@group.command(Jobs.import_crontab)
def import_crontab(
    call: Call[ImportedCrontab],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A crontab, or - for stdin.")],
) -> None:
    imported = call(text=_crontab(file))
    if call.as_json:
        print_json(imported)
    else:
        sys.stdout.buffer.write(imported.toml.encode())  # TOML is UTF-8 in any locale.
    for remark in imported.remarks:
        note(remark)


@group.command(Jobs.disable)
def disable(call: Call[Job]) -> None:
    call.report(disabled := call())
    if count := call.part(Executions).count_waiting(disabled.id):
        note(
            f"Executions that still wait, and will run: {count:,}. To cancel them, run "
            f"'oncegate executions cancel --job {disabled.job_name} --waiting'."
        )


@group.command(Basics.trigger, "run")
def run(
    call: Call[ExecutionDetail],
    params: Params = None,
    secret_params: SecretParams = None,
    wait: Wait = False,
) -> None:
    """Start a job, for 'serve' or 'worker' to run."""
    texts = pairs(params)
    shown = call.part(Jobs).show(call.arguments["job"]).params if texts or secret_params else []
    declared = [Param(each.name, each.type, secret=each.secret) for each in shown]
    refuse_as_arguments(declared, texts)
    values = from_texts(declared, texts | prompts.secret_params(secret_params or (), texts))
    executions.report_start(call, call(params=values), wait)


@group.command(Jobs.backfill)
def backfill(call: Call[list[BackfillSlot]]) -> None:
    call.report(slots := call(progress=_note_progress))
    counts = Counter(slot.action for slot in slots)
    summary = ", ".join(f"{count:,} {action}" for action, count in sorted(counts.items()))
    note(f"Slots: {summary}." if slots else "The schedule has no slot in that period.")
    if call.arguments["dry_run"]:
        note(DRY_RUN)


@group.command(Jobs.next)
def next_(
    call: Call[list[datetime]],
    expression: Annotated[
        str | None,
        typer.Argument(metavar="EXPRESSION", help="A schedule in quotes: '0 9 * * 1-5'."),
    ] = None,
    job: Annotated[
        str | None,
        typer.Option("--job", metavar="JOB", help="A stored job, with its own zone and calendar."),
    ] = None,
) -> None:
    """Show when a schedule would fire, which needs no home, or when a stored job will."""
    if (expression is None) == (job is None):
        call.context.fail("Give either an EXPRESSION or --job.")
    timezone = call.arguments.pop("timezone")
    if job is None:
        times = call(expression=expression, timezone=timezone)
    else:
        jobs = Jobs(open_transport(call.context), Blocking)
        times, timezone = jobs.upcoming(job, **call.arguments), jobs.show(job).timezone
    if call.as_json:
        return print_json(times)
    zone = call.transport.toolkit.calendar.tzinfo(timezone)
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
