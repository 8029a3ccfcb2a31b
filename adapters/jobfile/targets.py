"""The keys that say what a job runs."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.values import (
    Readers,
    Values,
    accepted,
    as_text,
    boolean,
    record,
    several,
    table,
    text,
    trimmed,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.targets import (
    BASH_REDIRECTION,
    METHODS,
    Command,
    FromEnv,
    Http,
    JobSetting,
    OnDevice,
    Python,
    SecretCommand,
    SecretEnv,
    SecretFile,
    Setting,
    Target,
    has_bash_redirection,
    header,
    header_value,
    origin,
    user_name,
    variable,
)
from oncegate.domain.paths import absolute
from oncegate.domain.secret import Secret
from oncegate.domain.text import choice
from oncegate.domain.values import replace

KINDS = ("command", "http", "python", "device", "steps")

_NAMED_HOME = re.compile(r"~[^/]")
_ONLY_FOR = {
    "env": ("command", "python"),
    "shell": ("command",),
    "user": ("command",),
    "stdin": ("command",),
    "cwd": ("command", "python"),
}


def readers(folder: Path) -> Readers:
    return {
        "command": lambda value: Command(_command(value), str(folder)),
        "http": lambda value: Http(**record(value, _http_readers(folder), "url")),
        "python": lambda value: Python(trimmed(value), str(folder)),
        "device": lambda value: OnDevice() if boolean(value) else None,
        "env": lambda value: env(value, folder),
        "shell": _shell,
        "stdin": text,
        "user": lambda value: user_name(trimmed(value)),
        "cwd": lambda value: _directory(text(value), folder),
    }


def target(values: Values, own: Values, mistakes: Mistakes) -> Target | None:
    """What a job runs, or None after a mistake. *own* is *values* without the defaults."""
    sound = accepted(values)
    kinds = [kind for kind in KINDS if sound.get(kind)]
    if not kinds and any(map(values.get, KINDS)):
        return None  # The job names a kind, and the mistake in it is already noted.
    if len(kinds) != 1:
        found = f"; this one has {' and '.join(kinds)}" if kinds else ""
        mistakes.add(f"A job needs exactly one of command, http, python, device or steps{found}.")
        return None
    (kind,) = kinds
    details = {}
    for key, users in _ONLY_FOR.items():
        if key in sound and kind in users:
            details[key] = sound[key]
        elif key in sound and key in own:
            mistakes.add(f"The key is only for a {' or '.join(users)} job.", key)
    is_labelled = sound.get("runs_on") or sound.get("runs_on_each")
    if kind in _ONLY_FOR["cwd"] and "cwd" not in details and is_labelled:
        details["default_cwd"] = True
    bare: Target = sound[kind]
    if isinstance(bare, Command) and "shell" not in values and has_bash_redirection(bare.command):
        mistakes.add(BASH_REDIRECTION, "command")
    return replace(bare, **details)


def env(value: object, folder: Path | None = None) -> dict[str, JobSetting]:
    """A decorated job has no *folder*."""
    return _settings(value, variable, _as_written, folder)


def url(value: object) -> Secret:
    address = Secret(trimmed(value))
    origin(address)
    return address


def variable_name(value: object) -> str:
    return variable(trimmed(value))


def setting(
    value: object, literal: Callable[[Secret], Secret], folder: Path | None = None
) -> Setting:
    """Text, which *literal* checks, or a table that says where the worker reads the value.

    A relative `secret_file` is found in *folder*, and is refused if there is none.
    """
    if not isinstance(value, Mapping):
        return literal(Secret(as_text(value)))
    source: Setting = _one_of(value, _sources(folder))
    return source


def _job_setting(
    value: object, literal: Callable[[Secret], Secret], folder: Path | None
) -> JobSetting:
    if not isinstance(value, Mapping):
        return setting(value, literal)
    more = {"secret_command": lambda line: SecretCommand(_command(line), str(folder or "."))}
    source: JobSetting = _one_of(value, {**_sources(folder), **more})
    return source


def _sources(folder: Path | None) -> Readers:
    return {
        "from_env": lambda name: FromEnv(variable_name(name)),
        "secret_env": lambda name: SecretEnv(variable_name(name)),
        "secret_file": lambda path: _secret_file(path, folder),
    }


def _one_of(value: object, sources: Readers) -> Any:
    given = list(record(value, sources).values())
    if len(given) != 1:
        *others, last = sources
        raise Invalid(f"The table needs exactly one of {', '.join(others)} or {last}.")
    return given[0]


def _command(value: object) -> tuple[str, ...] | str:
    if isinstance(value, list):
        return several(value, as_text)
    if not isinstance(value, str):
        raise Invalid("A command is a list of a program and its arguments, or text for the shell.")
    return text(value)


def _directory(written: str, folder: Path) -> str:
    if _NAMED_HOME.match(written):
        return written  # The user may exist only on the worker's machine, so the worker expands it.
    return os.path.normpath(absolute(written, folder))


def _shell(value: object) -> str:
    program = trimmed(value)
    if len(program.split()) != 1:
        raise Invalid("A shell is one program with no arguments, like /bin/bash.")
    return program


def _secret_file(value: object, folder: Path | None) -> SecretFile:
    written = trimmed(value)
    if not written or (folder is None and not written.startswith("/")):
        raise Invalid("The value must be a file's full path, like /run/secrets/db.")
    return SecretFile(os.path.normpath(absolute(written, folder or Path("/"))))


def _as_written(secret: Secret) -> Secret:
    return secret


def _settings(
    value: object,
    named: Callable[[str], str],
    literal: Callable[[Secret], Secret],
    folder: Path | None,
) -> dict[str, JobSetting]:
    mistakes = Mistakes()
    settings: dict[str, JobSetting] = {}
    for number, (name, item) in enumerate(table(value).items(), 1):
        try:
            named(name)
        except Invalid as error:
            # The entry is given by its number, since a name such as "TOKEN=abc" holds a secret.
            mistakes.add(error.detail, str(number))
            continue
        with mistakes.under(name):
            settings[name] = _job_setting(item, literal, folder)
    mistakes.raise_any()
    return settings


def _http_readers(folder: Path) -> Readers:
    return {
        "url": url,
        "method": lambda value: choice(text(value), METHODS, "method"),
        "headers": lambda value: _settings(value, header, header_value, folder),
        "body": lambda value: _body(value, folder),
    }


def _body(value: object, folder: Path) -> JobSetting:
    try:
        return _job_setting(value, _as_written, folder)
    except Mistakes:
        raise Invalid(
            "A body is text in quotes, JSON too, or one of from_env, secret_env, "
            "secret_file and secret_command."
        ) from None
