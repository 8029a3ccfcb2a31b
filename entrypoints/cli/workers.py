"""`workers`."""

from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note
from oncegate.entrypoints.library.workers import Workers
from oncegate.entrypoints.views.queueing import Worker

COLUMNS = {
    "NAME": "name",
    "STATE": "state",
    "LABELS": "labels",
    "VERSION": "version",
    "RUNNING": "running",
    "CONCURRENCY": "concurrency",
    "STARTED": "started_at",
    "LAST CONTACT": "seen_at",
}

group = Group(Workers, {Worker: COLUMNS})


@group.command(Workers.list)
def list_(call: Call[list[Worker]]) -> None:
    call.report(alive := call())
    if not (alive or call.as_json):
        note("No worker is alive; start one with 'oncegate serve' or 'oncegate worker'.")
