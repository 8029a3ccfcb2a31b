"""`users`."""

from typing import Annotated

import typer

from oncegate.domain.errors import Invalid
from oncegate.entrypoints.cli import tokens
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note, show, table
from oncegate.entrypoints.cli.prompts import PasswordStdin, new_password
from oncegate.entrypoints.library.users import Users
from oncegate.entrypoints.views.access import DisabledUser, User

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

group = Group(Users, {User: COLUMNS})


@group.command(Users.create)
@group.command(Users.set_password)
def with_password(call: Call[User], password_stdin: PasswordStdin = False) -> None:
    call.part(Users)  # Report a missing home before the password is asked for.
    call.report(call(password=new_password(password_stdin)))


@group.command(Users.update)
def update(
    call: Call[User],
    no_teams: Annotated[bool, typer.Option("--no-teams", help="Leave every team.")] = False,
) -> None:
    if no_teams and "teams" in call.arguments:
        raise Invalid("Give either --team or --no-teams.")
    call.report(call(teams=()) if no_teams else call())


@group.command(Users.disable)
def disable(call: Call[DisabledUser]) -> None:
    user = call()
    show(user, call.as_json, but=["tokens"])
    if user.tokens and not call.as_json:
        print()
        table(user.tokens, tokens.COLUMNS, call.as_json)
    if user.tokens and not call.arguments["revoke_tokens"]:
        note(
            f"The tokens that {user.name} issued still work. Rotate each with 'oncegate tokens "
            "rotate KEY_ID', or run this command again with --revoke-tokens."
        )
