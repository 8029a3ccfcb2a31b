"""`login` and `logout`."""

import sys
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from oncegate.domain.errors import Invalid, OncegateError
from oncegate.entrypoints.cli import prompts
from oncegate.entrypoints.cli.options import Json
from oncegate.entrypoints.cli.printing import cell, note, plain, print_json

if TYPE_CHECKING:
    from oncegate.entrypoints.client.transport import Connection
    from oncegate.entrypoints.views.doors import NewSession


def login(
    context: typer.Context,
    url: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="The gate. Default: ONCEGATE_URL.")
    ] = None,
    username: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use a password, and no browser.")
    ] = None,
    password_stdin: Annotated[
        bool,
        typer.Option(
            "--password-stdin", help="Read the password from stdin, and a code from a second line."
        ),
    ] = False,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust only the certificates in it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Sign in to a gate, so that commands can run there with --url or ONCEGATE_URL."""
    from oncegate.entrypoints.admin_client import saved_sessions, signing_in
    from oncegate.entrypoints.admin_client.connection import TIMEOUT
    from oncegate.entrypoints.client.transport import Connection

    if (given := context.obj.url if url is None else url) is None:
        context.fail("Give the gate's URL, such as https://gate.example.com.")
    if password_stdin and username is None:
        context.fail("--password-stdin needs --username.")
    url, trusted = saved_sessions.gate_url(given), str(ca_file.absolute()) if ca_file else None
    replaced = saved_sessions.find(url)
    with closing(Connection(url, trusted, TIMEOUT)) as gate:
        signing_in.require_gate(gate)
        if username is None:
            opened = signing_in.with_browser(gate, _invite, _note_refusal)
        else:
            opened = _with_password(gate, username, password_stdin)
    saved_sessions.save(saved_sessions.SavedSession(url, opened.session, trusted))
    if replaced is not None:
        with suppress(OncegateError):  # The new session works, and the old one expires.
            signing_in.end(replaced)
    if as_json:
        print_json({"url": url, "username": opened.username, "expiresAt": opened.expires_at})
    else:
        print(f"Signed in to {url} as {plain(opened.username)}, until {cell(opened.expires_at)}.")
    if context.obj.url is None or saved_sessions.gate_url(context.obj.url) != url:
        note(f"To run commands there: export ONCEGATE_URL={url}")


def logout(
    context: typer.Context,
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="Default: ONCEGATE_URL, or else every gate."),
    ] = None,
    as_json: Json = False,
) -> None:
    """End the session that 'login' opened, and remove it from this machine."""
    from oncegate.entrypoints.admin_client import saved_sessions, signing_in

    if (given := context.obj.url if url is None else url) is None:
        sessions = saved_sessions.every()
    else:
        sessions = list(filter(None, [saved_sessions.find(saved_sessions.gate_url(given))]))
    if not sessions:
        note("You are not signed in.")
    ended = []
    for session in sessions:
        saved_sessions.forget(session.url)
        try:
            signing_in.end(session)
            ended.append(session.url)
        except OncegateError as error:
            note(
                f"{error.detail} The session is removed from this machine, but has not ended; "
                f"end it at {session.url}/tasks/sessions."
            )
    if as_json:
        print_json(ended)
    else:
        sys.stdout.writelines(f"Signed out of {each}.\n" for each in ended)
    raise typer.Exit(0 if len(ended) == len(sessions) else 1)


def _invite(address: str, confirmation: str) -> None:
    import webbrowser

    note(f"Open this address in a browser on this machine: {address}")
    note(f"Enter this code there: {confirmation}")
    # Opening blocks until the browser exits, if the variable BROWSER names it.
    Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _note_refusal() -> None:
    note("The gate refused what a browser brought. Still waiting; open the address again.")


def _with_password(gate: "Connection", username: str, from_stdin: bool) -> "NewSession":
    from oncegate.entrypoints.admin_client import signing_in

    password, _, code = prompts.password(from_stdin).replace("\r\n", "\n").partition("\n")

    def ask_for_code() -> str:
        if not (code or sys.stdin.isatty()):
            raise Invalid(
                "This user has a second factor; with --password-stdin, give a code on the line "
                "after the password."
            )
        return code or prompts.from_stdin("code")

    return signing_in.with_password(gate, username, password, ask_for_code)
