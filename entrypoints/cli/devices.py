"""`devices`."""

import json
from typing import Annotated

import typer

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note, print_qr
from oncegate.entrypoints.library.devices import Devices
from oncegate.entrypoints.views import Device, IssuedDevice

COLUMNS = {
    "ID": "id",
    "NAME": "name",
    "KIND": "kind",
    "STATUS": "status",
    "ENABLED": "enabled",
    "BUYER": "username",
    "LAST SEEN": "last_seen_at",
    "JOBS": "jobs",
    "GROUPS": "groups",
    "LABELS": "labels",
}

group = Group(Devices, {Device: COLUMNS})


@group.command(Devices.issue)
def issue(
    call: Call[IssuedDevice],
    qr: Annotated[
        bool, typer.Option("--qr", help="Also print the address, id and secret as a QR code.")
    ] = False,
) -> None:
    if qr and call.as_json:
        call.context.fail("Give either --qr or --json.")
    url = call.transport.runtime.settings.public_url
    if qr and url is None:
        raise Misconfigured("--qr needs the setting 'public_url', the address that devices call.")
    call.report(device := call())
    if qr:
        fields = {"url": url, "id": device.id, "kind": device.kind, "secret": device.secret}
        print()
        print_qr(json.dumps(fields, separators=(",", ":")))
    if not call.as_json:
        note("Keep the secret now: it cannot be shown again.")
