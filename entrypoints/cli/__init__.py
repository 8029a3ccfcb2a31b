"""The command line: one module for each noun, with commands derived from its operations."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence

import typer

from oncegate.domain.errors import Invalid, OncegateError
from oncegate.entrypoints.cli.printing import note
from oncegate.entrypoints.cli.root import app

REFUSED, WRONG_USAGE, INTERRUPTED = 1, 2, 130

_TOKEN = re.compile(r"fja_[\w-]{22}_[\w-]{20}", re.ASCII)  # It matches a truncated token too.
_UNDECODED = re.compile("[\ud800-\udfff]")
_ROOT_OPTION = re.compile(r"No such option: (--home|--database|--tenant|--url)\b")


def program() -> int:
    """Run `main` with little garbage collection, which would take a fifth of a command's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except OncegateError as error:
        note(error.detail)
        return REFUSED
    except typer.TyperException as error:
        note(_complaint(error.format_message()))
        return WRONG_USAGE
    except (typer.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            note(f"Cannot use {error.filename or 'the input or output'}: {error.strerror}.")
        if error.filename is None:  # Keep Python's last flush from raising the same error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return REFUSED
    return status


def _run(words: list[str]) -> int:
    for position, word in enumerate(words, 1):
        if _UNDECODED.search(word):
            raise Invalid(f"Argument {position} is not {sys.getfilesystemencoding()} text.")
        if _TOKEN.search(word):
            raise Invalid(
                f"Argument {position} holds a token, which other users could see there; "
                "give its key id, or end it with 'oncegate tokens revoke --token-stdin'."
            )
    status = typer.main.get_command(app).main(words, "oncegate", standalone_mode=False)
    return status if isinstance(status, int) else 0


def _complaint(message: str) -> str:
    if message.startswith("Got unexpected extra argument"):
        # Typer's message repeats the extra argument, which may be a password.
        return "There are more arguments than the command takes; see its --help."
    if misplaced := _ROOT_OPTION.match(message):
        return f"{misplaced[1]} goes before the command's name."
    return message
