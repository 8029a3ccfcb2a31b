"""Options that several commands share."""

from collections.abc import Iterable
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON, as the HTTP API does.")]
Params = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="A parameter of the job. Repeatable."),
]
SecretParams = Annotated[
    list[str] | None,
    typer.Option(
        "--param-stdin",
        metavar="NAME",
        help="Read a secret parameter from stdin or a prompt. Repeatable, with one line for each.",
    ),
]
Key = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="An idempotency key: a repeat starts nothing new."),
]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="Do not run before this time (UTC unless it says)."),
]
Delay = Annotated[
    str | None,
    typer.Option("--delay", metavar="DURATION", help="Run after this long, such as 10m."),
]
Wait = Annotated[
    bool, typer.Option("--wait", help="Wait for the end, and exit with 3 unless it is SUCCESS.")
]


def pairs(params: Iterable[str] | None, flag: str = "--param") -> dict[str, str]:
    """Read the values of a repeatable option that takes NAME=VALUE."""
    texts: dict[str, str] = {}
    for param in params or ():
        name, equals, text = param.partition("=")
        name = name.strip()
        if not (name and equals):
            raise typer.BadParameter("write it as NAME=VALUE.", param_hint=flag)
        if name in texts:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint=flag)
        texts[name] = text
    return texts
