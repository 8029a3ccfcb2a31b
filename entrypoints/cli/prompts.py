"""Reading a secret, which is never an argument."""

import os
import sys
from collections.abc import Collection, Sequence
from typing import Annotated

import typer

from oncegate.domain.errors import Invalid
from oncegate.domain.runs.idempotency import MAX_PARAMS

PasswordStdin = Annotated[
    bool,
    typer.Option(
        "--password-stdin", help="Read the password from stdin, not ONCEGATE_PASSWORD or a prompt."
    ),
]

MAX_BYTES = 4096


def from_stdin(what: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(what.capitalize(), hide_input=True, err=True))
    return _piped(what, MAX_BYTES)


def secret_params(names: Sequence[str], taken: Collection[str] = ()) -> dict[str, str]:
    """The values of `--param-stdin`. *taken* has the names that were given with `--param`."""
    names = [name.strip() for name in names]
    if any("=" in name for name in names):
        raise typer.BadParameter("give only the name, not the value.", param_hint="--param-stdin")
    for name in names:
        if name in taken or names.count(name) > 1:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint="--param-stdin")
    if not names or sys.stdin.isatty():
        return {name: str(typer.prompt(name, hide_input=True, err=True)) for name in names}
    text = _piped("parameter", MAX_PARAMS)
    values = [text] if len(names) == 1 else text.replace("\r\n", "\n").split("\n")
    # Refuse an empty value: it usually means that the command before the pipe failed.
    if len(values) != len(names) or not all(values):
        wanted = "a value" if len(names) == 1 else "one line each"
        raise Invalid(f"Standard input must hold {wanted} for {', '.join(names)}.")
    return dict(zip(names, values, strict=True))


def _piped(what: str, most: int) -> str:
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise Invalid(f"Standard input holds more than a {what}.")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Invalid(f"The {what} on standard input is not UTF-8 text.") from None


def password(stdin: bool, *, is_new: bool = False) -> str:
    if stdin:
        return from_stdin("password")
    if given := os.environ.get("ONCEGATE_PASSWORD"):
        return given
    if not sys.stdin.isatty():
        raise Invalid("With no terminal to ask at, use --password-stdin or ONCEGATE_PASSWORD.")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=is_new, err=True))


def new_password(stdin: bool) -> str:
    return password(stdin, is_new=True)
