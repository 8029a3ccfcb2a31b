"""Replacing the command's process with one that holds only a remote worker.

Typer and the pydantic that it loads would take a fifth of an idle worker's memory.
"""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

import msgspec

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"
_Orders = tuple[str, str, str | None, list[str]]


def become_worker(
    url: str, credential_file: Path, ca_file: Path | None, run_as: Collection[str]
) -> NoReturn:
    """The process keeps its id, so whatever started it still supervises it."""
    orders: _Orders = url, str(credential_file), str(ca_file) if ca_file else None, [*run_as]
    arguments = "-c", _START, msgspec.json.encode(orders).decode(), *sys.path
    os.execl(sys.executable, sys.executable, *arguments)  # noqa: S606


def main() -> None:
    from oncegate.domain.errors import OncegateError
    from oncegate.entrypoints.remote import process

    url, credential_file, ca_file, run_as = msgspec.json.decode(sys.argv[1], type=_Orders)
    try:
        process.work(url, Path(credential_file), Path(ca_file) if ca_file else None, run_as)
    except OncegateError as error:
        sys.exit("".join(filter(str.isprintable, error.detail)))
    except OSError as error:
        sys.exit(f"Cannot use {error.filename or 'the input or output'}: {error.strerror}.")
