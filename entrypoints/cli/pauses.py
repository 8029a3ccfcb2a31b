"""`pause` and `resume`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.entrypoints.cli.gates import open_transport
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import cell, note, plain, print_json

if TYPE_CHECKING:
    from oncegate.entrypoints.library.operations import Blocking
    from oncegate.entrypoints.library.pauses import Pausing
    from oncegate.entrypoints.views.pauses import Pause

Jobs = Annotated[
    list[str] | None, typer.Option("--job", metavar="JOB", help="Only this job. Repeatable.")
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="GROUP", help="Only the jobs of this group. Repeatable."),
]


def pause(
    context: typer.Context,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Shown on every page, and by 'status'.")
    ],
    jobs: Jobs = None,
    groups: Groups = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="End it after this long.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="End it at this time (UTC unless it says).")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return once no attempt that it covers runs.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Let nothing start in the tenant, or in some jobs. Triggers wait, and what runs goes on."""
    from oncegate.entrypoints.library.pauses import POLL, as_they_are_now

    gate = _open(context)
    paused = gate.pause(
        reason=reason, jobs=jobs or (), groups=groups or (), duration=duration, until=until
    )
    begun = paused.pauses
    if not as_json:
        print(*map(describe, begun), sep="\n")
    for each in begun:
        if each.running:
            note(f"Attempts of {_subject(each)} that still run: {each.running:,}.")
    while wait and any(each.running for each in begun):
        time.sleep(5 * POLL)
        begun = as_they_are_now(begun, gate.pauses())
    if as_json:
        print_json(paused.holding(begun))


def resume(
    context: typer.Context, jobs: Jobs = None, groups: Groups = None, as_json: Json = False
) -> None:
    """End the pauses that were made with the same selection."""
    resumed = _open(context).resume(jobs=jobs or (), groups=groups or ())
    if as_json:
        return print_json(resumed)
    for each in resumed.ended:
        print(f"Resumed {_subject(each)}.")
    if not resumed.ended:
        note("No pause was made with that selection.")
    for each in resumed.remaining:
        note(f"Still in force: {describe(each)}")
    return None


def describe(pause: "Pause") -> str:
    until = f" until {cell(pause.ends_at)}" if pause.ends_at else ""
    return plain(f"Paused {_subject(pause)}{until}, by {pause.actor}: {pause.reason}")


def _subject(pause: "Pause") -> str:
    if pause.job:
        return f"the job {pause.job!r}"
    return f"the group {pause.group!r}" if pause.group else "all jobs"


def _open(context: typer.Context) -> "Pausing[Blocking]":
    from oncegate.entrypoints.library.operations import Blocking
    from oncegate.entrypoints.library.pauses import Pausing

    return Pausing(open_transport(context), Blocking)
