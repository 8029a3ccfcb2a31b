"""`tokens`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from oncegate.domain import filters
from oncegate.domain.access.grants import Scope
from oncegate.domain.access.tokens import KEY_ID
from oncegate.domain.errors import NotFound
from oncegate.entrypoints.cli import prompts
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import note_empty_groups, open_gate_to_add
from oncegate.entrypoints.cli.options import Groups, Jobs, Json
from oncegate.entrypoints.cli.printing import note, show, table

if TYPE_CHECKING:
    from oncegate.entrypoints.views import IssuedToken

commands = typer.Typer(help="Issue and end the tokens of other systems.", no_args_is_help=True)

KeyId = Annotated[str, typer.Argument(metavar="KEY_ID", help="As 'tokens list' shows it.")]
AllowIps = Annotated[
    list[str] | None,
    typer.Option("--allow-ip", metavar="CIDR", help="Admit only these addresses. Repeatable."),
]
ReadLimit = Annotated[int | None, typer.Option(metavar="N", help="Reads a minute.")]
TriggerLimit = Annotated[int | None, typer.Option(metavar="N", help="Triggers a minute.")]
HostLimit = Annotated[
    int | None, typer.Option(metavar="N", help="Requests a minute to a host's own routes.")
]
SCOPES = typer.Option(
    "--scope", metavar="SCOPE", help=f"{', '.join(Scope)}, or one of your own. Repeatable."
)
EXPIRES = typer.Option(metavar="DURATION", help="How long it lasts from now, such as 30d.")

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


@commands.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The service account.")],
    scopes: Annotated[list[str], SCOPES],
    jobs: Jobs = None,
    groups: Groups = None,
    expires: Annotated[str, EXPIRES] = "90d",
    allow_ips: AllowIps = None,
    read_limit: ReadLimit = None,
    trigger_limit: TriggerLimit = None,
    host_limit: HostLimit = None,
    as_json: Json = False,
) -> None:
    """Issue a token, and print it this once."""
    gate = open_gate_to_add(context)
    issued = gate.tokens.create(
        name,
        scopes=scopes,
        jobs=jobs or (),
        groups=groups or (),
        expires=expires,
        allow_ips=allow_ips or (),
        read_limit=read_limit,
        trigger_limit=trigger_limit,
        host_limit=host_limit,
    )
    _print_issued(issued, as_json)
    note_empty_groups(gate, groups)


@commands.command("list")
@filtered_by(filters.Tokens)
def list_(context: typer.Context, where: Given, as_json: Json = False) -> None:
    """List the tokens, newest first."""
    table(open_gate(context).tokens.list(**where), COLUMNS, as_json)


@commands.command(cls=TakesKeyId)
def update(
    context: typer.Context,
    key_id: KeyId,
    scopes: Annotated[list[str] | None, SCOPES] = None,
    jobs: Jobs = None,
    groups: Groups = None,
    expires: Annotated[str | None, EXPIRES] = None,
    allow_ips: AllowIps = None,
    any_ip: Annotated[bool, typer.Option("--any-ip", help="Clear the list of addresses.")] = False,
    read_limit: ReadLimit = None,
    trigger_limit: TriggerLimit = None,
    host_limit: HostLimit = None,
    as_json: Json = False,
) -> None:
    """Change what a token allows.

    What is given is replaced, and the rest is kept. --job or --group replaces the whole grant.
    """
    if any_ip and allow_ips:
        raise typer.BadParameter("it cannot go with --allow-ip.", param_hint="--any-ip")
    gate = open_gate(context)
    token = gate.tokens.update(
        key_id,
        scopes=scopes,
        jobs=jobs,
        groups=groups,
        expires=expires,
        allow_ips=() if any_ip else allow_ips,
        read_limit=read_limit,
        trigger_limit=trigger_limit,
        host_limit=host_limit,
    )
    show(token, as_json)
    note_empty_groups(gate, groups)


@commands.command(cls=TakesKeyId)
def rotate(
    context: typer.Context,
    key_id: KeyId,
    overlap: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Let the old one work this much longer.")
    ] = None,
    expires: Annotated[str | None, EXPIRES] = None,
    as_json: Json = False,
) -> None:
    """Replace a token with a new one on the same terms."""
    issued = open_gate(context).tokens.rotate(key_id, overlap=overlap, expires=expires)
    _print_issued(issued, as_json)


@commands.command(cls=TakesKeyId)
def revoke(
    context: typer.Context,
    key_id: Annotated[
        str | None, typer.Argument(metavar="KEY_ID", help="As 'tokens list' shows it.")
    ] = None,
    token_stdin: Annotated[
        bool, typer.Option("--token-stdin", help="Read the token itself from stdin.")
    ] = False,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Every token of this name.")
    ] = None,
    as_json: Json = False,
) -> None:
    """End a token for good, from its next request on."""
    if (key_id is not None) + token_stdin + (account is not None) != 1:
        context.fail("Give exactly one of KEY_ID, --token-stdin and --account.")
    tokens = open_gate(context).tokens
    if account is not None:
        table(tokens.revoke_account(account), COLUMNS, as_json)
    elif key_id is not None:
        if not KEY_ID.fullmatch(key_id):
            raise NotFound(
                "That is no key id; give a token's name with --account, or the token itself "
                "with --token-stdin."
            )
        show(tokens.revoke(key_id), as_json)
    else:
        show(tokens.revoke_token(prompts.from_stdin("token")), as_json)


def _print_issued(issued: "IssuedToken", as_json: bool) -> None:
    show(issued, as_json)
    if not as_json:
        note("Keep the token now: it cannot be shown again.")
