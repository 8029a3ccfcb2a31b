"""`audit`."""

from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import NOTHING, cell, print_json, print_rows
from oncegate.entrypoints.library.access import Audit
from oncegate.entrypoints.views import AuditEvent

group = Group(Audit)


@group.command(Audit.list)
def list_(call: Call[list[AuditEvent]]) -> None:
    events = call()
    if call.as_json:
        print_json(events)
    else:
        print_rows([["TIME", "ACTION", "ACTOR", "TARGET", "ADDRESS", "CHANGE"], *map(_row, events)])


def _row(event: AuditEvent) -> list[str]:
    before, after = event.before or {}, event.after or {}
    changes = [
        f"{name}: {cell(old)} -> {cell(after.get(name))}"
        for name, old in before.items()
        if old != after.get(name)
    ]
    changes += [f"{name}: {cell(new)}" for name, new in after.items() if new and name not in before]
    facts = event.time, event.action, event.actor, event.target, event.address
    return [*map(cell, facts), "; ".join(changes) or NOTHING]
