"""`audit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain import filters
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import NOTHING, cell, print_json, print_rows

if TYPE_CHECKING:
    from oncegate.entrypoints.views import AuditEvent

commands = typer.Typer(help="See who changed and started what.", no_args_is_help=True)


@commands.command("list")
@filtered_by(filters.Audit)
def list_(
    context: typer.Context,
    where: Given,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most this many.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the audit events, newest first."""
    audit = open_gate(context).audit
    events = audit.list(**where, limit=limit)
    if as_json:
        print_json(events)
    else:
        print_rows([["TIME", "ACTION", "ACTOR", "TARGET", "ADDRESS", "CHANGE"], *map(_row, events)])


def _row(event: "AuditEvent") -> list[str]:
    before, after = event.before or {}, event.after or {}
    changes = [
        f"{name}: {cell(old)} -> {cell(after.get(name))}"
        for name, old in before.items()
        if old != after.get(name)
    ]
    changes += [f"{name}: {cell(new)}" for name, new in after.items() if new and name not in before]
    facts = event.time, event.action, event.actor, event.target, event.address
    return [*map(cell, facts), "; ".join(changes) or NOTHING]
