"""`--wait`: an execution's output as it comes, and then one line that says how it ended."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING

import typer

from oncegate.domain.durations import format_duration
from oncegate.domain.errors import OncegateError
from oncegate.domain.runs.executions import Status, Wait
from oncegate.entrypoints.cli.printing import note, plain, print_json, print_output

if TYPE_CHECKING:
    from oncegate.entrypoints.library.executions import Executions
    from oncegate.entrypoints.views import ExecutionDetail

UNSUCCESSFUL, UNKNOWN = 3, 4
PATIENCE = 3.0
"""Seconds that an execution may stay unclaimed before the user is told."""

_POLL, _LATE_POLL = 0.1, 1.0


def until_end(executions: "Executions", execution_id: str, as_json: bool) -> None:
    """Exits with `UNSUCCESSFUL` unless the execution succeeds."""
    try:
        started = _await_start(executions, execution_id)
        if not as_json and started.waiting_for == Wait.STEPS:
            from oncegate.entrypoints.cli import progress  # Rich is slow to import.

            progress.until_end(executions, execution_id)
        elif not as_json:
            _follow(executions, execution_id)
        execution = executions.wait(execution_id)
    except OncegateError as error:
        cause = error.detail.partition(";")[0].rstrip(".")  # Its advice is for one who starts.
        note(f"{cause}, so how execution {execution_id} ends is not known.")
        raise typer.Exit(UNKNOWN) from None
    except KeyboardInterrupt:
        note(f"No longer waiting; execution {execution_id} goes on.")
        raise
    if as_json:
        print_json(execution)
    else:
        print(_outcome(execution))
    if execution.status is not Status.SUCCESS:
        raise typer.Exit(UNSUCCESSFUL)


def _await_start(executions: "Executions", execution_id: str) -> "ExecutionDetail":
    """Wait for the first attempt or the end, and say once why the start takes long."""
    deadline, is_late = time.monotonic() + PATIENCE, False
    while True:
        execution = executions.wait(execution_id, timeout=_LATE_POLL if is_late else _POLL)
        if execution.status is not Status.ACCEPTED or execution.start_time or execution.retry_count:
            return execution
        if not is_late and (is_late := time.monotonic() >= deadline):
            _explain_delay(execution)


def _explain_delay(execution: "ExecutionDetail") -> None:
    execution_id = execution.id
    if execution.waiting_for != Wait.WORKER:
        return note(f"Execution {execution_id} has not started. {execution.waiting_reason or ''}")
    return note(
        f"Nothing has picked up execution {execution_id} yet; still waiting. "
        f"{execution.waiting_reason} "
        "Is 'oncegate serve' or 'oncegate worker' running, with --app if the job is in code?"
    )


def _follow(executions: "Executions", execution_id: str) -> None:
    text = "\n"
    for text in executions.follow(execution_id):
        print_output(text)
    if not text.endswith("\n"):
        print()


def _outcome(execution: "ExecutionDetail") -> str:
    took = "" if execution.duration is None else f" in {_elapsed(execution.duration)}"
    reason = f": {plain(execution.reason)}" if execution.reason else "."
    return f"{execution.status}{took}, execution {execution.id}{reason}"


def _elapsed(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds}ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f}s"
    return format_duration(timedelta(milliseconds=milliseconds))
