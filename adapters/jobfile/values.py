"""Readers of plain values and tables. A reader returns what its value means, or refuses it.

None of these repeats a value in a refusal, since any of them may be a secret.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any, TypeVar

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.domain.errors import Invalid
from oncegate.domain.text import member, nearest, suggestion

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

Reader = Callable[[object], T]
Readers = Mapping[str, Reader[object]]
Values = dict[str, Any]

REFUSED = object()
"""Stands for a value that was given but is wrong, so that it is not also reported as missing."""

ELSEWHERE = {"cmd": "command", "run": "command", "script": "command", "cron": "schedule"}
"""What other schedulers call our keys. By spelling, `cmd` would be taken for `cwd`."""


class SpeltFloat(float):
    """A TOML float that keeps its spelling, so that 3.10 in a variable does not become 3.1."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


def text(value: object) -> str:
    if not isinstance(value, str):
        raise Invalid("The value must be text in quotes.")
    if "\0" in value:
        raise Invalid("The value must not hold a NUL character.")
    return value


def trimmed(value: object) -> str:
    return text(value).strip()


def as_text(value: object) -> str:
    """Text, or a number or boolean converted to text as it was written."""
    match value:
        case SpeltFloat():
            return value.spelling
        case int():
            return str(value).lower()
    return text(value)


def boolean(value: object) -> bool:
    written = str(value).strip().lower()
    if written not in ("true", "false"):
        raise Invalid("The value must be true or false.")
    return written == "true"


def integer(value: object) -> int:
    written = str(value).strip()
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", written):
        raise Invalid("The value must be a whole number.")
    return int(written)


def word(kind: type[E]) -> Reader[E]:
    return lambda value: member("-".join(text(value).replace("_", " ").split()), kind, "word")


def several(value: object, reader: Reader[T]) -> tuple[T, ...]:
    """The items of a list, counted from 1 in a refusal. A lone item is a list of one."""
    if not isinstance(value, list | tuple | set | frozenset):
        return (reader(value),)
    numbered = ((str(number), item) for number, item in enumerate(value, 1))
    return tuple(entries(numbered, lambda _, item: reader(item)))


def table(value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise Invalid("The value must be a table of keys and values.")
    return {str(key): item for key, item in value.items()}


def entries(items: Iterable[tuple[str, object]], reader: Callable[[str, object], T]) -> list[T]:
    """Read each entry of a table whose keys the author chooses, and raise all their mistakes."""
    mistakes, found = Mistakes(), []
    for key, item in items:
        with mistakes.under(key):
            found.append(reader(key, item))
    mistakes.raise_any()
    return found


def key_of(written: object) -> str:
    """The usual spelling of a key."""
    return str(written).strip().lower().replace("-", "_")


def keys(value: object, readers: Readers, mistakes: Mistakes) -> Values:
    """Read a table with fixed keys in any letter case, and add its errors to *mistakes*."""
    if not isinstance(value, Mapping):
        raise Invalid(f"The value must be a table, with keys such as {_first_keys(readers)}.")
    values: Values = {}
    misspelt: Values = {}
    for written, item in table(value).items():
        key = key_of(written)
        if key not in readers:
            likely = ELSEWHERE[key] if ELSEWHERE.get(key) in readers else key
            mistakes.add(f"There is no such key{suggestion(likely, readers)}", written)
            if meant := nearest(likely, readers):
                misspelt[meant] = REFUSED
        elif key in values:
            mistakes.add("The key is given twice.", written)
        else:
            values[key] = REFUSED
            with mistakes.under(key):
                values[key] = readers[key](item)
    return misspelt | values


def record(value: object, readers: Readers, *required: str) -> Values:
    """Like `keys`, but raises if the table has any mistake or lacks a *required* key."""
    mistakes = Mistakes()
    values = keys(value, readers, mistakes)
    for key in required:
        if key not in values:
            mistakes.add("The key is required.", key)
    mistakes.raise_any()
    return values


def accepted(values: Values) -> Values:
    return {key: value for key, value in values.items() if value is not REFUSED}


def _first_keys(readers: Readers) -> str:
    return ", ".join(map(repr, list(readers)[:3]))
