"""`users`."""

from typing import Annotated

import typer

from oncegate.domain.access import Permission
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import open_gate_to_add
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import show, table
from oncegate.entrypoints.cli.prompts import PasswordStdin, new_password

commands = typer.Typer(help="Manage admins and buyers.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
Can = Annotated[
    list[str] | None,
    typer.Option(metavar="PERMISSION", help=f"{', '.join(Permission)} or 'tokens:*'. Repeatable."),
]

COLUMNS = {"NAME": "name", "ROLE": "role", "ENABLED": "enabled", "PERMISSIONS": "permissions"}


@commands.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[
        str,
        typer.Option(metavar="admin|buyer", help="For the console, or for a paired device."),
    ],
    can: Can = None,
    password_stdin: PasswordStdin = False,
    as_json: Json = False,
) -> None:
    """Make a user."""
    users = open_gate_to_add(context).users
    password = new_password(password_stdin)
    show(users.create(name, role=role, password=password, can=can or ()), as_json)


@commands.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List the users."""
    table(open_gate(context).users.list(), COLUMNS, as_json)


@commands.command()
def enable(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Let a user sign in again."""
    show(open_gate(context).users.enable(name), as_json)


@commands.command()
def disable(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Sign a user out everywhere, and keep them out."""
    show(open_gate(context).users.disable(name), as_json)


@commands.command()
def set_password(
    context: typer.Context, name: Name, password_stdin: PasswordStdin = False, as_json: Json = False
) -> None:
    """Set a password, and sign the user out everywhere."""
    show(open_gate(context).users.set_password(name, new_password(password_stdin)), as_json)


@commands.command()
def set_permissions(
    context: typer.Context, name: Name, can: Can = None, as_json: Json = False
) -> None:
    """Replace an admin's permissions.

    With no --can, none is left.
    """
    show(open_gate(context).users.set_permissions(name, can or ()), as_json)
