"""How a command comes by its `Gate`, which is closed when the command ends."""

import pkgutil
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import typer

from oncegate.domain.errors import Invalid, Misconfigured

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate

_PASSWORD = re.compile(r"://[^/@]*:.*@|password\s*=", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Place:
    """What was said before the command. It is the context's `obj`."""

    home: Path
    database: str | None
    tenant: str

    def __post_init__(self) -> None:
        refuse_password(self.database or "")


def refuse_password(url: str) -> None:
    """Arguments are seen by every user of the machine, and kept in the shell's history."""
    if _PASSWORD.search(unquote(url)):
        raise Invalid(
            "A password cannot be an argument; leave it out and set PGPASSWORD, "
            "or put the whole URL in ONCEGATE_DATABASE."
        )


def open_gate(context: typer.Context) -> "Gate":
    from oncegate.entrypoints.library.gate import Gate

    place: Place = context.obj
    return context.with_resource(Gate.open(place.home, place.tenant, database=place.database))


def create_gate(context: typer.Context) -> "Gate":
    from oncegate.entrypoints.library.gate import Gate

    place: Place = context.obj
    return context.with_resource(Gate.create(place.home, place.tenant, database=place.database))


def import_gate(context: typer.Context, name: str) -> "Gate":
    """The gate that `MODULE:NAME` names, looked for first in the current folder."""
    from oncegate.entrypoints.library.gate import Gate

    sys.path.insert(0, str(Path.cwd()))
    gate = pkgutil.resolve_name(name)
    if not isinstance(gate, Gate):
        raise Misconfigured(f"{name} is a {type(gate).__name__}, not a Gate.")
    return context.with_resource(gate)
