"""The progress bars of `--wait`: one for a workflow's steps, and one for each fan-out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

if TYPE_CHECKING:
    from oncegate.entrypoints.library.executions import Executions
    from oncegate.entrypoints.views import ExecutionDetail

REFRESH = 0.25


def until_end(executions: "Executions", execution_id: str) -> None:
    """Draw on the standard error, and only if that is a terminal."""
    if not (console := Console(stderr=True)).is_terminal:
        return
    name, note = TextColumn("{task.description}"), TextColumn("{task.fields[note]}", style="red")
    tasks: dict[str, TaskID] = {}
    with Progress(name, BarColumn(), MofNCompleteColumn(), note, console=console) as bars:
        while True:
            execution = executions.wait(execution_id, timeout=REFRESH)
            for label, ended, total, failed in _bars(execution):
                if label not in tasks:
                    tasks[label] = bars.add_task(label, note="")
                said = f"{failed:,} failed" if failed else ""
                bars.update(tasks[label], completed=ended, total=total, note=said)
            if execution.status.final:
                return


def _bars(execution: "ExecutionDetail") -> Iterator[tuple[str, int, int, int]]:
    """Yield each bar's label, and how many have ended, how many there are and how many failed."""
    if steps := execution.steps:
        ended = [each.status for each in steps if each.status and each.status.final]
        yield "steps", len(ended), len(steps), 0
    fan_outs = [("items", execution.items), *((f"  {each.name}", each.items) for each in steps)]
    for label, items in fan_outs:
        if items is not None:
            yield label, items.succeeded + items.failed + items.cancelled, items.total, items.failed
