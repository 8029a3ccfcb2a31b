"""`tokens`."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from oncegate.domain.access.tokens import KEY_ID
from oncegate.domain.errors import NotFound
from oncegate.entrypoints.cli import prompts
from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note, show
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.views import IssuedToken, Token

COLUMNS = {
    "KEY ID": "key_id",
    "NAME": "name",
    "STATUS": "status",
    "EXPIRES": "expires_at",
    "LAST USED": "last_used_at",
    "ISSUER": "issuer",
    "SCOPES": "scopes",
    "JOBS": "jobs",
    "GROUPS": "groups",
}


class TakesKeyId(TyperCommand):
    """One key id in 64 begins with a dash, and must not be taken for an option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = any(w.startswith("-") and KEY_ID.fullmatch(w) for w in args)
        return super().parse_args(ctx, args)


group = Group(Tokens, {Token: COLUMNS}, command_class=TakesKeyId)


@group.command(Tokens.create)
@group.command(Tokens.rotate)
def issue(call: Call[IssuedToken]) -> None:
    show(call(), call.as_json, but=["remarks"])  # Every command prints those to stderr.
    if not call.as_json:
        note("Keep the token now: it cannot be shown again.")


@group.command(Tokens.update)
def update(
    call: Call[Token],
    any_ip: Annotated[bool, typer.Option("--any-ip", help="Clear the list of addresses.")] = False,
) -> None:
    if any_ip and "allow_ips" in call.arguments:
        raise typer.BadParameter("it cannot go with --allow-ip.", param_hint="--any-ip")
    call.report(call(allow_ips=()) if any_ip else call())


@group.command(Tokens.revoke)
def revoke(
    call: Call[Token],
    key_id: Annotated[
        str | None, typer.Argument(metavar="KEY_ID", help="As 'tokens list' shows it.")
    ] = None,
    token_stdin: Annotated[
        bool, typer.Option("--token-stdin", help="Read the token itself from stdin.")
    ] = False,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every token of this name.")
    ] = None,
) -> None:
    if (key_id is not None) + token_stdin + (account is not None) != 1:
        call.context.fail("Give exactly one of KEY_ID, --token-stdin and --account.")
    tokens = call.part(Tokens)
    if account is not None:
        call.report(tokens.revoke_account(account))
    elif key_id is not None:
        if not KEY_ID.fullmatch(key_id):
            raise NotFound(
                "That is no key id; give a token's name with --account, or the token itself "
                "with --token-stdin."
            )
        call.report(tokens.revoke(key_id))
    else:
        call.report(tokens.revoke_token(prompts.from_stdin("token")))
