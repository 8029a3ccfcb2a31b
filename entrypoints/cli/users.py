"""`users`."""

from typing import Annotated

import typer

from oncegate.domain.access.grants import Permission
from oncegate.domain.access.roles import Role
from oncegate.domain.errors import Invalid
from oncegate.entrypoints.cli import tokens
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import note_empty_groups, open_gate_to_add
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import note, show, table
from oncegate.entrypoints.cli.prompts import PasswordStdin, new_password

commands = typer.Typer(help="Manage people and their roles.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
Can = Annotated[
    list[str] | None,
    typer.Option(metavar="PERMISSION", help=f"{', '.join(Permission)} or 'tokens:*'. Repeatable."),
]
Jobs = Annotated[
    list[str] | None, typer.Option("--job", metavar="JOB", help="A granted job. Repeatable.")
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="GROUP", help="A granted job group. Repeatable."),
]
AllJobs = Annotated[
    bool, typer.Option("--all-jobs", help="Grant a viewer or an operator every job.")
]
Teams = Annotated[
    list[str] | None,
    typer.Option("--team", metavar="TEAM", help="A team that approvals can name. Repeatable."),
]
ROLE = typer.Option(
    metavar="|".join(Role), help="A buyer signs in on a paired device, the others in the console."
)

COLUMNS = {
    "NAME": "name",
    "ROLE": "role",
    "ENABLED": "enabled",
    "PERMISSIONS": "permissions",
    "JOBS": "jobs",
    "GROUPS": "groups",
    "ALL JOBS": "all_jobs",
    "TEAMS": "teams",
}


@commands.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[str, ROLE],
    can: Can = None,
    jobs: Jobs = None,
    groups: Groups = None,
    all_jobs: AllJobs = False,
    teams: Teams = None,
    password_stdin: PasswordStdin = False,
    as_json: Json = False,
) -> None:
    """Make a user.

    A viewer or an operator needs --job or --group, or else --all-jobs.
    """
    gate = open_gate_to_add(context)
    user = gate.users.create(
        name,
        role=role,
        password=new_password(password_stdin),
        can=can or (),
        jobs=jobs or (),
        groups=groups or (),
        all_jobs=all_jobs,
        teams=teams or (),
    )
    note_empty_groups(gate, groups)
    show(user, as_json)


@commands.command()
def update(
    context: typer.Context,
    name: Name,
    role: Annotated[str | None, ROLE] = None,
    can: Can = None,
    jobs: Jobs = None,
    groups: Groups = None,
    all_jobs: AllJobs = False,
    teams: Teams = None,
    no_teams: Annotated[bool, typer.Option("--no-teams", help="Leave every team.")] = False,
    as_json: Json = False,
) -> None:
    """Change a user's role, grant, teams or permissions.

    What you give replaces what was there. --job, --group and --all-jobs are one grant.
    """
    if teams and no_teams:
        raise Invalid("Give either --team or --no-teams.")
    gate = open_gate(context)
    user = gate.users.update(
        name,
        role=role,
        can=can,
        jobs=jobs,
        groups=groups,
        all_jobs=all_jobs,
        teams=() if no_teams else teams,
    )
    note_empty_groups(gate, groups)
    show(user, as_json)


@commands.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List the users."""
    table(open_gate(context).users.list(), COLUMNS, as_json)


@commands.command()
def enable(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Let a user sign in again."""
    show(open_gate(context).users.enable(name), as_json)


@commands.command()
def disable(
    context: typer.Context,
    name: Name,
    revoke_tokens: Annotated[
        bool, typer.Option("--revoke-tokens", help="Revoke the tokens that they issued.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Sign a user out everywhere, keep them out, and list the tokens that they issued."""
    user = open_gate(context).users.disable(name, revoke_tokens=revoke_tokens)
    show(user, as_json, but=["tokens"])
    if user.tokens and not as_json:
        print()
        table(user.tokens, tokens.COLUMNS, as_json)
    if user.tokens and not revoke_tokens:
        note(
            f"The tokens that {user.name} issued still work. Rotate each with 'oncegate tokens "
            "rotate KEY_ID', or run this command again with --revoke-tokens."
        )


@commands.command()
def set_password(
    context: typer.Context, name: Name, password_stdin: PasswordStdin = False, as_json: Json = False
) -> None:
    """Set a password, and sign the user out everywhere."""
    show(open_gate(context).users.set_password(name, new_password(password_stdin)), as_json)


@commands.command()
def reset_second_factor(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Remove a lost second factor, and sign the user out everywhere."""
    show(open_gate(context).users.reset_second_factor(name), as_json)


@commands.command()
def set_permissions(
    context: typer.Context, name: Name, can: Can = None, as_json: Json = False
) -> None:
    """Replace a user's permissions.

    With no --can, none is left.
    """
    show(open_gate(context).users.set_permissions(name, can or ()), as_json)
