"""The command line: one module for each noun, and in it thin calls to a `Gate`.

So that help and completion are quick, these modules import only Typer and the domain at the top.
"""

import sys
from collections.abc import Sequence

import typer

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.cli.printing import note
from oncegate.entrypoints.cli.root import app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = typer.main.get_command(app).main(words, "oncegate", standalone_mode=False)
    except OncegateError as error:
        note(error.detail)
        return 1
    except typer.TyperException as error:
        note(error.format_message())
        return 2
    return status if isinstance(status, int) else 0
