"""Reading a secret, which is never an argument."""

import os
import sys
from typing import Annotated

import typer

from oncegate.domain.errors import Invalid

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
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Invalid(f"Standard input holds more than a {what}.")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Invalid(f"The {what} on standard input is not UTF-8 text.") from None


def new_password(stdin: bool) -> str:
    if stdin:
        return from_stdin("password")
    if password := os.environ.get("ONCEGATE_PASSWORD"):
        return password
    if not sys.stdin.isatty():
        raise Invalid("With no terminal to ask at, use --password-stdin or ONCEGATE_PASSWORD.")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
