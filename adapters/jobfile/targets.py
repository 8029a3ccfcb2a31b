"""The keys that say what a job runs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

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
from oncegate.domain.paths import absolute
from oncegate.domain.secret import Secret
from oncegate.domain.targets import (
    METHODS,
    Command,
    FromEnv,
    Http,
    OnDevice,
    Python,
    Setting,
    Target,
    header,
    header_value,
    origin,
    variable,
)
from oncegate.domain.text import choice

KINDS = ("command", "http", "python", "device")

_ONLY_FOR = {"env": ("command",), "cwd": ("command", "python")}


def readers(folder: Path) -> Readers:
    return {
        "command": lambda value: Command(_command(value), str(folder)),
        "http": lambda value: Http(**record(value, _HTTP, "url")),
        "python": lambda value: Python(trimmed(value), str(folder)),
        "device": lambda value: OnDevice() if boolean(value) else None,
        "env": lambda value: _settings(value, variable, lambda secret: secret),
        "cwd": lambda value: _directory(text(value), folder),
    }


def target(values: Values, own: Values, mistakes: Mistakes) -> Target | None:
    """What a job runs, or None after a mistake. *own* is *values* without the defaults."""
    sound = accepted(values)
    kinds = [kind for kind in KINDS if sound.get(kind)]
    if not kinds and any(map(values.get, KINDS)):
        return None  # It has one, whose mistake is already noted.
    if len(kinds) != 1:
        found = f"; this one has {' and '.join(kinds)}" if kinds else ""
        mistakes.add(f"A job needs exactly one of command, http, python or device{found}.")
        return None
    (kind,) = kinds
    details = {}
    for key, users in _ONLY_FOR.items():
        if key in sound and kind in users:
            details[key] = sound[key]
        elif key in sound and key in own:
            mistakes.add(f"The key is only for a {' or '.join(users)} job.", key)
    bare: Target = sound[kind]
    return replace(bare, **details)


def url(value: object) -> Secret:
    address = Secret(trimmed(value))
    origin(address)
    return address


def variable_name(value: object) -> str:
    return variable(trimmed(value))


def _command(value: object) -> tuple[str, ...] | str:
    if isinstance(value, list):
        return several(value, as_text)
    if not isinstance(value, str):
        raise Invalid("A command is a list of a program and its arguments, or text for the shell.")
    return text(value)


def _directory(written: str, folder: Path) -> str:
    return os.path.normpath(absolute(written, folder))


def _settings(
    value: object, named: Callable[[str], str], literal: Callable[[Secret], Secret]
) -> dict[str, Setting]:
    mistakes = Mistakes()
    settings: dict[str, Setting] = {}
    for number, (name, item) in enumerate(table(value).items(), 1):
        try:
            named(name)
        except Invalid as error:
            # Counted, not named: "TOKEN=abc" is a wrong name that holds a secret.
            mistakes.add(error.detail, str(number))
            continue
        with mistakes.under(name):
            if isinstance(item, Mapping):
                settings[name] = FromEnv(**record(item, {"from_env": variable_name}, "from_env"))
            else:
                settings[name] = literal(Secret(as_text(item)))
    mistakes.raise_any()
    return settings


_HTTP: Readers = {
    "url": url,
    "method": lambda value: choice(text(value), METHODS, "method"),
    "headers": lambda value: _settings(value, header, header_value),
}
