"""`executions`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from oncegate.domain.errors import Invalid
from oncegate.domain.runs.executions import SHORT_ID
from oncegate.entrypoints.cli import prompts, waiting
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.options import SecretParams, Wait
from oncegate.entrypoints.cli.printing import (
    note,
    print_json,
    print_output,
    show,
)
from oncegate.entrypoints.library.executions import Executions
from oncegate.entrypoints.views import Evidence, ExecutionDetail, ExecutionRecord
from oncegate.entrypoints.views.executions import ApprovalRequest
from oncegate.entrypoints.views.items import Item
from oncegate.usecases.runs.approvals import LISTED_PER_JOB

PENDING_COLUMNS = {
    "ID": "id",
    "JOB": "job_name",
    "ACTOR": "actor",
    "PARAMETERS": "params",
    "APPROVERS": "approvers",
    "EXPIRES": "expires_at",
}
FILE_COLUMNS = {"ID": "id", "NAME": "file_name", "BYTES": "size", "ATTEMPT": "attempt"}
COLUMNS = {
    "ID": "id",
    "JOB": "job_name",
    "STATUS": "status",
    "TRIGGERED": "trigger_time",
    "MS": "duration",
    "ACTOR": "actor",
    "WAITS FOR": "waiting_for",
}
ITEM_COLUMNS = {
    "INDEX": "index",
    "ITEM": "value",
    "STATUS": "status",
    "ID": "id",
    "REASON": "reason",
}


def show_execution(execution: ExecutionDetail, as_json: bool) -> None:
    show(execution, as_json, but={"output"})
    if execution.output and not as_json:
        print_output("\n" + execution.output.removesuffix("\n") + "\n")


group = Group(
    Executions,
    {
        ExecutionRecord: COLUMNS,
        Item: ITEM_COLUMNS,
        ApprovalRequest: PENDING_COLUMNS,
        Evidence: FILE_COLUMNS,
    },
    show=show_execution,
)


@group.command(Executions.list)
def list_(
    call: Call[list[ExecutionRecord]],
    after: Annotated[
        str | None, typer.Option(metavar="POSITION", help="Go on where a --grep stopped.")
    ] = None,
) -> None:
    if (grep := call.arguments.pop("grep", None)) is None:
        if after is not None:
            raise typer.BadParameter("It needs --grep.", param_hint="--after")
        call.report(call())
        return
    if call.skip:
        raise typer.BadParameter("With --grep, go on with --after.", param_hint="--skip")
    matches = call.part(Executions).search(grep, **call.arguments, after=after)
    call.report(matches if call.as_json else matches.records)
    if matches.next is not None:
        note(f"The search stopped short; to go on, add --after {matches.next}.")


@group.command(Executions.output)
def output(
    call: Call[str],
    follow: Annotated[bool, typer.Option("--follow", help="Go on until it ends.")] = False,
) -> None:
    executions = call.part(Executions)
    execution_id = _whole_id(call, call.arguments["execution_id"])
    if not call.as_json and not sys.stdout.isatty():
        follow_bytes, output_bytes = executions.follow_bytes, executions.output_bytes
        for data in follow_bytes(execution_id) if follow else [output_bytes(execution_id)]:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        return
    texts = executions.follow(execution_id) if follow else [executions.output(execution_id)]
    if call.as_json:
        print_json({"id": execution_id, "output": "".join(texts)})
    else:
        for text in texts:
            print_output(text)


@group.command(Executions.files)
def files(
    call: Call[list[Evidence]],
    download: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save them in this folder.")
    ] = None,
) -> None:
    found = call()
    if download is not None:
        saved = call.part(Executions).download_files(call.arguments["execution_id"], download)
        note(f"Saved {len(saved):,} file{'' if len(saved) == 1 else 's'} in {download}.")
    call.report(found)


@group.command(Executions.cancel)
def cancel(
    call: Call[ExecutionDetail],
    execution_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An execution's id, whole or short.")
    ] = None,
    job: Annotated[
        str | None, typer.Option("--job", metavar="JOB", help="Only those of this job.")
    ] = None,
    all_waiting: Annotated[
        bool, typer.Option("--waiting", help="With --job: cancel all that wait, in place of an ID.")
    ] = False,
) -> None:
    if execution_id is not None and job is None and not all_waiting:
        return call.report(call(execution_id=_whole_id(call, execution_id)))
    if execution_id is not None or job is None or not all_waiting:
        call.context.fail("Give either an ID, or both --job and --waiting.")
    count = call.part(Executions).cancel_waiting(job)
    sentence = f"Cancelled {count:,} waiting execution{'' if count == 1 else 's'}."
    return call.report({"cancelled": count}, sentence)


@group.command(Executions.pending)
def pending(call: Call[list[ApprovalRequest]]) -> None:
    call.report(requests := call())
    for job, count in Counter(each.job_name for each in requests).items():
        if count == LISTED_PER_JOB:
            note(f"Only the oldest {count} of {job!r} are listed; decide them to see any others.")


@group.command(Executions.approve)
@group.command(Executions.deny)
def decide(call: Call[ExecutionDetail]) -> None:
    call.report(call(execution_id=_whole_id(call, call.arguments["execution_id"])))


@group.command(Executions.rerun, without={"params"})
def rerun(
    call: Call[ExecutionDetail], secret_params: SecretParams = None, wait: Wait = False
) -> None:
    earlier = call.part(Executions).show(call.arguments["execution_id"])
    secrets = prompts.secret_params(secret_params or ())
    for name in (each for each in earlier.secret_params if each not in secrets):
        if not sys.stdin.isatty():
            raise Invalid(f"The secret parameter {name!r} is not kept; add --param-stdin {name}.")
        secrets |= prompts.secret_params([name])
    report_start(call, call(execution_id=earlier.id, params=secrets), wait)


def report_start(call: Call[ExecutionDetail], execution: ExecutionDetail, wait: bool) -> None:
    """Print an execution that was just started; with *wait*, its output and its outcome."""
    if wait:
        waiting.until_end(call.part(Executions), execution.id, call.as_json)
    else:
        show_execution(execution, call.as_json)


def _whole_id(call: Call[Any], given: str) -> str:
    return call.part(Executions).show(given).id if SHORT_ID.fullmatch(given.lower()) else given
