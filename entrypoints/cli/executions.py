"""`executions`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain import filters
from oncegate.domain.errors import Invalid
from oncegate.domain.runs.executions import SHORT_ID
from oncegate.entrypoints.cli import printing, prompts, waiting
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json, Key, OfJob, SecretParams, Wait
from oncegate.entrypoints.cli.printing import print_json, print_output, table

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate
    from oncegate.entrypoints.views import ExecutionDetail

commands = typer.Typer(help="Look at, approve, cancel and repeat runs.", no_args_is_help=True)

Id = Annotated[
    str, typer.Argument(metavar="ID", help="An execution's id, whole or as the console shows it.")
]
Comment = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Kept in its history and the audit log.")
]

PENDING_COLUMNS = {
    "ID": "id",
    "JOB": "job_name",
    "ACTOR": "actor",
    "PARAMETERS": "params",
    "APPROVERS": "approvers",
    "EXPIRES": "expires_at",
}
COLUMNS = {
    "ID": "id",
    "JOB": "job_name",
    "STATUS": "status",
    "TRIGGERED": "trigger_time",
    "MS": "duration",
    "ACTOR": "actor",
    "WAITS FOR": "waiting_for",
}


@commands.command("list")
@filtered_by(filters.Executions)
def list_(
    context: typer.Context,
    where: Given,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="At most this many.")] = 50,
    after: Annotated[
        str | None, typer.Option(metavar="POSITION", help="Go on where a --grep stopped.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List executions, newest first."""
    grep = where.pop("grep")
    if grep is None and after is not None:
        raise typer.BadParameter("It needs --grep.", param_hint="--after")
    executions = open_gate(context).executions
    if grep is None:
        found = executions.list(**where, limit=limit)
        table(found, COLUMNS, as_json)
        return
    matches = executions.search(grep, **where, limit=limit, after=after)
    if as_json:
        print_json(matches)
    else:
        table(matches.records, COLUMNS, as_json)
    if matches.next is not None:
        printing.note(f"The search stopped short; to go on, add --after {matches.next}.")


@commands.command()
def show(context: typer.Context, execution_id: Id, as_json: Json = False) -> None:
    """Show an execution, with its history and output."""
    _print(open_gate(context).executions.show(execution_id), as_json)


@commands.command()
def output(
    context: typer.Context,
    execution_id: Id,
    follow: Annotated[bool, typer.Option("--follow", help="Go on until it ends.")] = False,
    as_json: Json = False,
) -> None:
    """Print what an execution has printed."""
    gate = open_gate(context)
    executions, execution_id = gate.executions, _whole_id(gate, execution_id)
    if not as_json and not sys.stdout.isatty():
        follow_bytes, output_bytes = executions.follow_bytes, executions.output_bytes
        for data in follow_bytes(execution_id) if follow else [output_bytes(execution_id)]:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        return
    texts = executions.follow(execution_id) if follow else [executions.output(execution_id)]
    if as_json:
        print_json({"id": execution_id, "output": "".join(texts)})
    else:
        for text in texts:
            print_output(text)


@commands.command()
def cancel(
    context: typer.Context,
    execution_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An execution's id, whole or short.")
    ] = None,
    job: OfJob = None,
    all_waiting: Annotated[
        bool, typer.Option("--waiting", help="With --job: cancel all that wait, in place of an ID.")
    ] = False,
    as_json: Json = False,
) -> None:
    """End an execution that waits, or stop one that runs."""
    if execution_id is not None and job is None and not all_waiting:
        gate = open_gate(context)
        return _print(gate.executions.cancel(_whole_id(gate, execution_id)), as_json)
    if execution_id is not None or job is None or not all_waiting:
        context.fail("Give either an ID, or both --job and --waiting.")
    count = open_gate(context).executions.cancel_waiting(job)
    if as_json:
        return print_json({"cancelled": count})
    return print(f"Cancelled {count:,} waiting execution{'' if count == 1 else 's'}.")


@commands.command()
def pending(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="At most this many.")] = 50,
    as_json: Json = False,
) -> None:
    """List the executions that wait for approval."""
    table(open_gate(context).executions.pending(limit=limit), PENDING_COLUMNS, as_json)


@commands.command()
def approve(
    context: typer.Context, execution_id: Id, comment: Comment = None, as_json: Json = False
) -> None:
    """Let an execution run that waits for approval.

    This overrides the job's approvers, and the audit log says so.
    """
    gate = open_gate(context)
    _print(gate.executions.approve(_whole_id(gate, execution_id), comment=comment), as_json)


@commands.command()
def deny(
    context: typer.Context, execution_id: Id, comment: Comment = None, as_json: Json = False
) -> None:
    """End an execution that waits for approval."""
    gate = open_gate(context)
    _print(gate.executions.deny(_whole_id(gate, execution_id), comment=comment), as_json)


@commands.command()
def rerun(
    context: typer.Context,
    execution_id: Id,
    secret_params: SecretParams = None,
    key: Key = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Keep a workflow's steps that succeeded.")
    ] = False,
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Start the job again, with the same parameters. Secret ones must be given again."""
    gate = open_gate(context)
    earlier = gate.executions.show(execution_id)
    secrets = prompts.secret_params(secret_params or ())
    for name in (each for each in earlier.secret_params if each not in secrets):
        if not sys.stdin.isatty():
            raise Invalid(f"The secret parameter {name!r} is not kept; add --param-stdin {name}.")
        secrets |= prompts.secret_params([name])
    again = gate.executions.rerun(earlier.id, key=key, failed=failed, params=secrets)
    report(gate, again, wait, as_json)


def report(gate: "Gate", execution: "ExecutionDetail", wait: bool, as_json: bool) -> None:
    """Print an execution that was just started; with *wait*, its output and its outcome."""
    if wait:
        waiting.until_end(gate, execution.id, as_json)
    else:
        _print(execution, as_json)


def _whole_id(gate: "Gate", given: str) -> str:
    return gate.executions.show(given).id if SHORT_ID.fullmatch(given.lower()) else given


def _print(execution: "ExecutionDetail", as_json: bool) -> None:
    printing.show(execution, as_json, but={"output"})
    if execution.output and not as_json:
        print_output("\n" + execution.output.removesuffix("\n") + "\n")
