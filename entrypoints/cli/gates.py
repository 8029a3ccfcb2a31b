"""How a command reaches its gate, which is closed when the command ends."""

import importlib
import os
import re
import sys
from contextlib import closing
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import typer

from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.domain.paths import absolute
from oncegate.domain.runs.causes import Cause

if TYPE_CHECKING:
    from oncegate.entrypoints.library.gate import Gate
    from oncegate.entrypoints.library.transport import Transport
    from oncegate.entrypoints.runtime import Runtime

_PASSWORD = re.compile(r"://[^/]*:.*@|password\s*=", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Place:
    """The options that were given before the command's name. This is the context's `obj`."""

    home: Path
    database: str | None
    tenant: str
    url: str | None = None
    """The gate that runs the command, if that is not the one in `home`."""

    def __post_init__(self) -> None:
        refuse_password(self.database or "")


def refuse_password(url: str) -> None:
    """Refuse a URL with a password, because every user of the machine can see arguments."""
    if _PASSWORD.search(unquote(url)):
        raise Invalid(
            "A password cannot be an argument; leave it out and set PGPASSWORD, "
            "or put the whole URL in ONCEGATE_DATABASE."
        )


def open_transport(context: typer.Context, *, opened: bool = True) -> "Transport":
    """The only way from the command of an operation to a gate."""
    from oncegate.entrypoints.library.transport import Transport

    if (url := context.obj.url) is not None:
        from oncegate.entrypoints.admin_client.transport import RemoteTransport

        return context.with_resource(closing(RemoteTransport(url)))
    runtime = unopened_runtime(context)
    return Transport(runtime.open() if opened else runtime)


def homeless_transport(context: typer.Context) -> "Transport":
    from oncegate.entrypoints.library.transport import HomelessTransport
    from oncegate.entrypoints.toolkit import Toolkit

    return HomelessTransport(context.with_resource(closing(Toolkit())))


def open_gate(context: typer.Context, *, create: bool = False) -> "Gate":
    from oncegate.entrypoints.library.gate import Gate

    runtime = unopened_runtime(context)
    return Gate(runtime.create() if create else runtime.open())


def unopened_runtime(context: typer.Context) -> "Runtime":
    from oncegate.entrypoints.runtime import Runtime, Setup

    _refuse_url(context)
    place: Place = context.obj
    setup = Setup(place.home, place.tenant, {"database": place.database}, cause=Cause.COMMAND)
    return context.with_resource(closing(Runtime(setup)))


def runtime_of(gate: "Gate") -> "Runtime":
    """Commands import the library late, so that `--help` answers quickly."""
    from oncegate.entrypoints.library import gate as library

    return library.runtime_of(gate)


def import_gate(context: typer.Context, name: str) -> "Gate":
    """The gate that `MODULE:NAME` names, looked for first in the current folder."""
    from oncegate.entrypoints.library.gate import Gate

    _refuse_url(context)
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name):
        raise typer.BadParameter("write it like shop.main:gate.", param_hint="--app")
    place: Place = context.obj
    given = {option for option in ("home", "database", "tenant") if was_typed(context, option)}
    for option in given - {"tenant"}:  # for a module that leaves them to the environment
        os.environ[f"ONCEGATE_{option.upper()}"] = str(getattr(place, option))
    gate = _find(*name.split(":"))
    if not isinstance(gate, Gate):
        raise Misconfigured(f"{name} is not a Gate.")
    context.with_resource(gate)
    runtime = runtime_of(gate)
    agrees = {
        "home": runtime.home.resolve() == absolute(place.home).resolve(),
        "database": runtime.setup.arguments.get("database") in (None, place.database),
        "tenant": runtime.local_caller.tenant == place.tenant,
    }
    for option in sorted(given):
        if not agrees[option]:
            raise Misconfigured(f"{name} chooses its own {option}, so leave out --{option}.")
    return gate


def _refuse_url(context: typer.Context) -> None:
    """Whoever names another gate must never act on the one in this folder instead."""
    from oncegate.entrypoints.library.operations import OnlyOnTheGate

    if context.obj.url is not None:
        raise OnlyOnTheGate


def _find(module: str, attribute: str) -> object:
    """Import the attribute. An error in the module's own code keeps its traceback."""
    sys.path.insert(0, str(Path.cwd()))
    try:
        loaded = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise Misconfigured(f"There is no module {module} here or among those installed.") from None
    try:
        return attrgetter(attribute)(loaded)
    except AttributeError:
        raise Misconfigured(f"The module {module} has nothing named {attribute}.") from None


def was_typed(context: typer.Context, option: str) -> bool:
    source = context.find_root().get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"
