"""What a job runs. A target may hold secrets, so it is stored encrypted and shown masked."""

import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import urlsplit

from msgspec import field

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.secret_parts import LONG, is_secret_name, suspected
from oncegate.domain.jobs.steps import Workflow
from oncegate.domain.secret import Secret
from oncegate.domain.values import Variant, replace

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
DEFAULT_SHELL = "/bin/sh"
BASH_REDIRECTION = (
    "Where /bin/sh is dash, '&>' sends the command to the background and the job succeeds whatever "
    "happens. Write '> FILE 2>&1', or set shell = \"/bin/bash\"."
)
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+"?|(?<!\S)#[^\n]*""", re.DOTALL)

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}\$?")
_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")  # No line break, which would inject another header.


class FromEnv(Variant):
    """A value that the worker reads from its own environment when the job runs."""

    from_env: str

    def __post_init__(self) -> None:
        variable(self.from_env)


class SecretEnv(Variant):
    """Like `FromEnv`, but the value is masked in whatever the run prints or reports."""

    secret_env: str

    def __post_init__(self) -> None:
        variable(self.secret_env)


class SecretFile(Variant):
    """Like `SecretEnv`, but the value is the content of a file on the worker's machine."""

    secret_file: str


Setting = Secret | FromEnv | SecretEnv | SecretFile
"""A value that is written in the job's definition, or else the place to read it at each run."""


class SecretCommand(Variant):
    """A secret that a command prints. The worker runs the command before each attempt."""

    secret_command: tuple[str, ...] | str
    """A program and its arguments, or a line for the shell."""
    folder: str = "/"
    """The command's working directory if the job has no `cwd`."""

    def __post_init__(self) -> None:
        _require_program(self.secret_command)


JobSetting = Setting | SecretCommand
"""A setting of a job. Only jobs can use `SecretCommand`, which runs as part of an attempt."""


class Command(Variant):
    command: tuple[str, ...] | str
    """A program and its arguments, or a line for the shell."""
    cwd: str
    env: Mapping[str, JobSetting] = field(default_factory=dict)
    user: str | None = None
    """Only a worker that is this user, or may run as this user, claims the job."""
    shell: str = DEFAULT_SHELL
    """What runs a line, and the value of `$SHELL`."""
    stdin: str | None = None
    """Text for the standard input, in place of the parameters as JSON."""
    default_cwd: bool = False
    """Whether a job with `runs_on` left `cwd` out. A remote worker then uses its own folder."""

    def __post_init__(self) -> None:
        _require_program(self.command)


class Http(Variant):
    url: Secret
    method: str = "POST"
    headers: Mapping[str, JobSetting] = field(default_factory=dict)
    body: JobSetting | None = None
    """The request's body, sent unchanged. Without one, the parameters are the body."""

    def __post_init__(self) -> None:
        origin(self.url)
        if len({name.lower() for name in self.headers}) < len(self.headers):
            raise Invalid("Two headers differ only in letter case.")


class Python(Variant):
    """A `module:function` named in a job file, which any worker imports."""

    python: str
    cwd: str
    env: Mapping[str, JobSetting] = field(default_factory=dict)
    default_cwd: bool = False
    """As for a `Command`."""

    def __post_init__(self) -> None:
        module, _, function = self.python.partition(":")
        if not all(part.isidentifier() for part in f"{module}.{function}".split(".")):
            raise Invalid("A Python job is named as module:function, like shop.tasks:report.")

    def __hash__(self) -> int:
        """Leave out `env`, which cannot be hashed. Loaded functions are cached by their target."""
        return hash((self.python, self.cwd))


class Function(Variant):
    """A function decorated with `@gate.job`. Only a process that has registered it can run it."""

    function: str
    env: Mapping[str, JobSetting] = field(default_factory=dict)


class OnDevice(Variant, tag="device"):
    device: bool = True


Target = Command | Http | Python | Function | OnDevice | Workflow


def settings(target: Target) -> Iterator[tuple[str, JobSetting]]:
    """Yield the name and setting of each environment variable, header and body of *target*."""
    if isinstance(target, Command | Python | Function):
        yield from target.env.items()
    elif isinstance(target, Http):
        yield from target.headers.items()
        if target.body is not None:
            yield "body", target.body


def moved_to(target: Target, folder: str) -> Target:
    """Use *folder* wherever *target* has the folder of its job file only by default."""

    def moved(setting: JobSetting) -> JobSetting:
        return replace(setting, folder=folder) if isinstance(setting, SecretCommand) else setting

    if isinstance(target, Command | Python) and target.default_cwd:
        return replace(target, cwd=folder)
    if isinstance(target, Http):
        headers = {name: moved(setting) for name, setting in target.headers.items()}
        return replace(target, headers=headers, body=target.body and moved(target.body))
    return target


def secrets(name: str, setting: JobSetting, value: str) -> Iterator[str]:
    """Yield the texts to mask in a job's output when its setting *name* has *value*."""
    if isinstance(setting, SecretEnv | SecretFile | SecretCommand):
        yield value
        return
    yield from suspected(name, value)
    if isinstance(setting, FromEnv):
        yield from suspected(setting.from_env, value)


def remarks(target: Target, is_folder: Callable[[str], bool]) -> Iterator[str]:
    """Yield a warning for each part of *target* that is valid but probably a mistake."""
    readable = (each.from_env for _, each in settings(target) if isinstance(each, FromEnv))
    for name in filter(is_secret_name, dict.fromkeys(readable)):
        yield (
            f"The variable {name} looks like a secret; write secret_env in place of from_env "
            f"to mask it even if it has fewer than {LONG} characters."
        )
    if (
        isinstance(target, Command)
        and target.shell == DEFAULT_SHELL
        and has_bash_redirection(target.command)
    ):
        yield BASH_REDIRECTION
    if isinstance(target, Command | Python) and not is_folder(target.cwd):
        yield f"Its cwd {target.cwd!r} is not a folder on this machine."


def has_bash_redirection(command: tuple[str, ...] | str) -> bool:
    """Whether a line for the shell has `&>` outside its quotes and comments."""
    return isinstance(command, str) and "&>" in _QUOTED_OR_COMMENT.sub(" ", command)


def _require_program(command: tuple[str, ...] | str) -> None:
    program = command if isinstance(command, str) else "".join(command[:1])
    if not program.strip():
        raise Invalid("A command must not be empty.")


def user_name(name: str) -> str:
    if not _USER.fullmatch(name):
        raise Invalid("A user's name is up to 64 letters, digits, '_', '.', '@' or '-'.")
    return name


def variable(name: str) -> str:
    # Never quote the name in the error, here or in `header`: it may be a misplaced secret.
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
