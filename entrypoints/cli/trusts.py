"""`trusts`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note
from oncegate.entrypoints.library.trusts import Trusts
from oncegate.entrypoints.views.access import Trust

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

group = Group(Trusts, {Trust: COLUMNS})


@group.command(Trusts.create)
def create(
    call: Call[Trust],
    claims: Annotated[
        list[str] | None,
        typer.Option(
            "--claim",
            metavar="NAME=VALUE",
            help="What an ID token must say. Repeatable; values of one name are alternatives.",
        ),
    ] = None,
) -> None:
    from oncegate.usecases.access.token_exchange import NO_AUDIENCE

    call.report(call(claims=_claims(claims or ())))
    if call.transport.runtime.settings.public_url is None:
        note(NO_AUDIENCE)


def _claims(pairs: Iterable[str]) -> dict[str, list[str]]:
    claims: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter("write it as NAME=VALUE.", param_hint="--claim")
        claims.setdefault(name.strip(), []).append(value)
    return claims
