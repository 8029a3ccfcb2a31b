"""What a job runs. A target may hold secrets, so it is stored encrypted and shown masked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")  # a line break would start a header of its own


@dataclass(frozen=True, slots=True)
class FromEnv:
    """A value that the worker reads from its own environment when the job runs."""

    from_env: str

    def __post_init__(self) -> None:
        variable(self.from_env)


Setting = Secret | FromEnv


@dataclass(frozen=True, slots=True)
class Command:
    command: tuple[str, ...] | str
    """A program and its arguments, or a line for the shell."""
    cwd: str
    env: Mapping[str, Setting] = field(default_factory=dict)
    user: str | None = None
    """Only a worker that is this user, or may run as this user, claims the job."""
    kind: Literal["command"] = field(default="command", kw_only=True)

    def __post_init__(self) -> None:
        program = self.command if isinstance(self.command, str) else "".join(self.command[:1])
        if not program.strip():
            raise Invalid("A command must not be empty.")


@dataclass(frozen=True, slots=True)
class Http:
    url: Secret
    method: str = "POST"
    headers: Mapping[str, Setting] = field(default_factory=dict)
    kind: Literal["http"] = field(default="http", kw_only=True)

    def __post_init__(self) -> None:
        origin(self.url)
        if len({name.lower() for name in self.headers}) < len(self.headers):
            raise Invalid("Two headers differ only in letter case.")


@dataclass(frozen=True, slots=True)
class Python:
    """A `module:function` named in a job file, which any worker imports."""

    python: str
    cwd: str
    kind: Literal["python"] = field(default="python", kw_only=True)

    def __post_init__(self) -> None:
        module, _, function = self.python.partition(":")
        if not all(part.isidentifier() for part in f"{module}.{function}".split(".")):
            raise Invalid("A Python job is named as module:function, like shop.tasks:report.")


@dataclass(frozen=True, slots=True)
class Function:
    """A function decorated with `@gate.job`. Only a process that holds it can run it."""

    function: str
    kind: Literal["function"] = field(default="function", kw_only=True)


@dataclass(frozen=True, slots=True)
class OnDevice:
    device: bool = True
    kind: Literal["device"] = field(default="device", kw_only=True)


Target = Command | Http | Python | Function | OnDevice


def variable(name: str) -> str:
    # A wrong name is never repeated, here or for a header: it may be a secret in the wrong place.
    if not _VARIABLE.fullmatch(name):
        raise Invalid("A variable's name is a letter or _, then letters, digits or _.")
    return name


def header(name: str) -> str:
    if not _HEADER.fullmatch(name):
        raise Invalid("A header's name is letters, digits and '-', with no space or colon.")
    return name


def header_value(value: Secret) -> Secret:
    if not _HEADER_VALUE.fullmatch(value.value):
        raise Invalid("A header's value is one line of printable ASCII.")
    return Secret(value.value.strip())


def origin(url: Secret) -> str:
    """The part of a URL that is safe to show: its user, path and query can all be credentials."""
    try:
        parts = urlsplit(url.value)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        well_formed = False
    if not (well_formed and url.value.isprintable()):
        raise Invalid("A URL must start with http:// or https:// and name a host.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
