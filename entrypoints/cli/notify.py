"""`notify`."""

import typer

from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import table
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.views.deliveries import SampleResult

_COLUMNS = {"RECEIVER": "origin", "KIND": "kind", "DELIVERED": "delivered", "ANSWER": "answer"}
_NAMED = {"NAME": "name", **_COLUMNS}

group = Group(Notify)


@group.command(Notify.test)
def send_samples(call: Call[list[SampleResult]]) -> None:
    results = call()
    table(results, _NAMED if any(each.name for each in results) else _COLUMNS, call.as_json)
    if not all(result.delivered for result in results):
        raise typer.Exit(1)
