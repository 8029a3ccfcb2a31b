"""`trusts`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from oncegate.domain import filters
from oncegate.entrypoints.cli.filtering import Given, filtered_by
from oncegate.entrypoints.cli.gates import open_gate
from oncegate.entrypoints.cli.grants import note_empty_groups, open_gate_to_add
from oncegate.entrypoints.cli.options import Groups, Jobs, Json
from oncegate.entrypoints.cli.printing import note, show, table
from oncegate.entrypoints.cli.tokens import SCOPES, AllowIps, HostLimit, ReadLimit, TriggerLimit

commands = typer.Typer(help="Let pipelines in without a stored secret.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The trust and its service account.")]

COLUMNS = {
    "NAME": "name",
    "STATUS": "status",
    "ISSUER": "issuer",
    "CLAIMS": "claims",
    "LAST USED": "last_used_at",
    "SCOPES": "scopes",
    "JOBS": "jobs",
    "GROUPS": "groups",
}


@commands.command()
def create(
    context: typer.Context,
    name: Name,
    scopes: Annotated[list[str], SCOPES],
    claims: Annotated[
        list[str] | None,
        typer.Option(
            "--claim",
            metavar="NAME=VALUE",
            help="What an ID token must say. Repeatable; values of one name are alternatives.",
        ),
    ] = None,
    issuer: Annotated[
        str | None, typer.Option(metavar="URL", help="Who signs the ID tokens.")
    ] = None,
    github: Annotated[bool, typer.Option("--github", help="GitHub Actions signs them.")] = False,
    gitlab: Annotated[bool, typer.Option("--gitlab", help="GitLab CI signs them.")] = False,
    jwks: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The public keys of an issuer that cannot be reached."),
    ] = None,
    jobs: Jobs = None,
    groups: Groups = None,
    allow_ips: AllowIps = None,
    read_limit: ReadLimit = None,
    trigger_limit: TriggerLimit = None,
    host_limit: HostLimit = None,
    as_json: Json = False,
) -> None:
    """Let a pipeline exchange its ID token for a service token of 15 minutes.

    For a GitHub or GitLab server of your own, give --issuer as well as --github or --gitlab.
    """
    from oncegate.entrypoints.library.gate import runtime_of
    from oncegate.usecases.access.token_exchange import NO_AUDIENCE

    wanted, gate = _claims(claims or ()), open_gate_to_add(context)
    trust = gate.trusts.create(
        name,
        claims=wanted,
        scopes=scopes,
        issuer=issuer,
        github=github,
        gitlab=gitlab,
        jwks=jwks,
        jobs=jobs or (),
        groups=groups or (),
        allow_ips=allow_ips or (),
        read_limit=read_limit,
        trigger_limit=trigger_limit,
        host_limit=host_limit,
    )
    show(trust, as_json)
    note_empty_groups(gate, groups)
    if runtime_of(gate).settings.public_url is None:
        note(NO_AUDIENCE)


@commands.command("list")
@filtered_by(filters.Trusts)
def list_(context: typer.Context, where: Given, as_json: Json = False) -> None:
    """List the trusts, newest first."""
    table(open_gate(context).trusts.list(**where), COLUMNS, as_json)


@commands.command()
def revoke(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """End a trust for good. Its tokens are refused from their next request on."""
    show(open_gate(context).trusts.revoke(name), as_json)


def _claims(pairs: Iterable[str]) -> dict[str, list[str]]:
    claims: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter("write it as NAME=VALUE.", param_hint="--claim")
        claims.setdefault(name.strip(), []).append(value)
    return claims
