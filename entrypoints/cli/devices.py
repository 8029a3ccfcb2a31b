"""`devices`."""

import json
from typing import Annotated

import typer

from oncegate.domain import filters
from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import note_empty_groups, open_gate_to_add
from oncegate.entrypoints.cli.options import Groups, Jobs, Json
from oncegate.entrypoints.cli.printing import note, show, table
from oncegate.entrypoints.cli.qr import print_qr

commands = typer.Typer(help="Issue and end the credentials of devices.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="A device's id.")]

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
}


@commands.command()
def issue(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What people call it.")],
    kind: Annotated[
        str, typer.Option(metavar="direct|paired", help="A paired device also needs a buyer.")
    ] = "direct",
    jobs: Jobs = None,
    groups: Groups = None,
    qr: Annotated[
        bool, typer.Option("--qr", help="Also print the address, id and secret as a QR code.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Enrol a device, and print its secret this once."""
    from oncegate.entrypoints.library.gate import runtime_of

    if qr and as_json:
        context.fail("Give either --qr or --json.")
    gate = open_gate_to_add(context)
    url = runtime_of(gate).settings.public_url
    if qr and url is None:
        raise Misconfigured("--qr needs the setting 'public_url', the address that devices call.")
    device = gate.devices.issue(name, kind=kind, jobs=jobs or (), groups=groups or ())
    show(device, as_json)
    if qr:
        fields = {"url": url, "id": device.id, "kind": device.kind, "secret": device.secret}
        print()
        print_qr(json.dumps(fields, separators=(",", ":")))
    if not as_json:
        note("Keep the secret now: it cannot be shown again.")
    note_empty_groups(gate, groups)


@commands.command("list")
@filtered_by(filters.Devices)
def list_(context: typer.Context, where: Given, as_json: Json = False) -> None:
    """List the devices."""
    table(open_gate(context).devices.list(**where), COLUMNS, as_json)


@commands.command()
def enable(context: typer.Context, device_id: Id, as_json: Json = False) -> None:
    """Let a disabled device in again."""
    show(open_gate(context).devices.enable(device_id), as_json)


@commands.command()
def disable(context: typer.Context, device_id: Id, as_json: Json = False) -> None:
    """Keep a device out until it is enabled."""
    show(open_gate(context).devices.disable(device_id), as_json)


@commands.command()
def revoke(context: typer.Context, device_id: Id, as_json: Json = False) -> None:
    """End a device for good.

    The executions that it holds become LOST.
    """
    show(open_gate(context).devices.revoke(device_id), as_json)


@commands.command()
def unbind(context: typer.Context, device_id: Id, as_json: Json = False) -> None:
    """Free a paired device for the next buyer."""
    show(open_gate(context).devices.unbind(device_id), as_json)
