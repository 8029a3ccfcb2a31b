"""What a job runs. A target may hold secrets, so it is stored encrypted and shown masked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret


@dataclass(frozen=True, slots=True)
class FromEnv:
    """A value that the worker reads from its own environment when the job runs."""

    from_env: str


Setting = Secret | FromEnv


@dataclass(frozen=True, slots=True)
class Command:
    command: tuple[str, ...] | str
    """A program and its arguments, or a line for the shell."""
    cwd: str
    env: Mapping[str, Setting] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Http:
    url: Secret
    method: str = "POST"
    headers: Mapping[str, Setting] = field(default_factory=dict)

    def __post_init__(self) -> None:
        origin(self.url)


@dataclass(frozen=True, slots=True)
class Python:
    """A `module:function` named in a job file, which any worker imports."""

    python: str
    cwd: str


@dataclass(frozen=True, slots=True)
class Function:
    """A function decorated with `@gate.job`. Only a process that holds it can run it."""

    function: str


@dataclass(frozen=True, slots=True)
class OnDevice:
    device: bool = True


Target = Command | Http | Python | Function | OnDevice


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
