"""The differences between two definitions of a job, by the keys of a job file.

The comparison follows the values' fields, so a new key needs no code here.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from enum import Enum

from msgspec import NODEFAULT, Struct
from msgspec.structs import asdict, fields

from oncegate.domain.durations import format_duration
from oncegate.domain.instants import stamp
from oncegate.domain.jobs.calendars import ClosedDays
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.polling import Poll
from oncegate.domain.jobs.secret_parts import embedded, is_secret_name
from oncegate.domain.jobs.steps import Step, Workflow
from oncegate.domain.jobs.targets import Http, OnDevice, origin
from oncegate.domain.secret import MASK, Secret
from oncegate.domain.values import Frozen

Path = tuple[str, ...]


class Difference(Frozen):
    """One changed key. Its values are JSON with secrets masked, and None means that it is unset."""

    key: str
    old: object
    new: object


def between(old: Definition, new: Definition) -> tuple[Difference, ...]:
    return tuple(_compare((), _keys(old), _keys(new)))


def rules_of_step(step: Definition) -> dict[str, object]:
    """The rules that an inline step sets, as JSON."""
    return {key: _shown((key,), value) for key, value in _own_rules(step).items()}


def of_calendar(old: ClosedDays, new: ClosedDays) -> tuple[Difference, ...]:
    return tuple(_compare((), asdict(old), asdict(new)))


def of_source(old: object, new: object) -> tuple[Difference, ...]:
    return () if old == new else (Difference("source", old, new),)


def _keys(job: Definition) -> dict[str, object]:
    return {"name": job.name} | _target(job) | asdict(job.rules) | {"notify": job.notify}


def _target(job: Definition) -> dict[str, object]:
    match job.target:
        case Http():
            return {"http": job.target}
        case OnDevice() if job.is_inline:
            return {"device": True}
        case Workflow(steps):
            return {"steps": {name: _step(steps[name], job.inline.get(name)) for name in steps}}
    given = _given(job.target)
    if given.pop("default_cwd", False):  # It is no key of a file, so it is shown as part of `cwd`.
        given["cwd"] = f"{given['cwd']}, or a remote worker's own folder"
    return given


def _step(step: Step, job: Definition | None) -> object:
    if job is None:
        return step
    own = {key: value for key, value in _given(step).items() if key != "job"}
    return own | _target(job) | _own_rules(job) | {"notify": job.notify or None}


def _own_rules(step: Definition) -> dict[str, object]:
    """The rules of an inline step, without those that follow from its workflow."""
    given = _given(step.rules)
    return {key: given[key] for key in given if key not in ("group", "retention", "params")}


def _compare(path: Path, old: object, new: object) -> Iterator[Difference]:
    if old == new:
        return
    same_kind = type(old) is type(new)
    before, after = _entries(old, whole=same_kind), _entries(new, whole=same_kind)
    if before is None or after is None or not (before or after):
        yield Difference(".".join(path), _shown(path, old), _shown(path, new))
    elif before == after:  # Only the order of the entries has changed.
        yield Difference(".".join(path), list(before), list(after))
    else:
        for key in before | after:
            yield from _compare((*path, key), before.get(key), after.get(key))


def _entries(value: object, *, whole: bool = False) -> dict[str, object] | None:
    """The entries of a value that a job file writes as a table, or None for any other value."""
    match value:
        case None | ():
            return {}
        case Secret():
            return None
        case Mapping():
            return dict(value)
        case Poll():
            return {"every": value.every, "for": value.limit}
        case Struct():
            return asdict(value) if whole else _given(value)
        case tuple() if isinstance(value[0], Param):
            return {each.name: each for each in value}
        case tuple() if any(isinstance(each, Struct) for each in value):
            return {str(number): each for number, each in enumerate(value, 1)}
    return None


def _given(value: Struct) -> dict[str, object]:
    """The fields that do not have their default. A parameter's name is its key, not a field."""
    given = {
        each.name: getattr(value, each.name)
        for each in fields(value)
        if getattr(value, each.name)
        != (each.default if each.default_factory is NODEFAULT else each.default_factory())
    }
    if isinstance(value, Param):
        del given["name"]
    return given


def _shown(path: Path, value: object) -> object:
    match value:
        case None:
            return None
        case Secret():
            return f"{origin(value)}/{MASK}" if path[-1] == "url" else MASK
        case Enum():
            return value.value
        case str():
            return MASK if _holds_secret(path) else _without_passwords(value)
        case timedelta():
            return format_duration(value)
        case datetime():
            return stamp(value)
        case int() | float():
            return value
    if (entries := _entries(value)) is not None and value != ():
        return {key: _shown((*path, key), each) for key, each in entries.items()}
    if isinstance(value, frozenset | tuple | list):
        items = [_shown(path, each) for each in value]
        return sorted(items, key=str) if isinstance(value, frozenset) else items
    return str(value)


def _holds_secret(path: Path) -> bool:
    """Whether the key is a standard input, or the value of a parameter with a secret's name."""
    match path:
        case (*_, "params", name, "default") | (*_, "params", name):
            return is_secret_name(name)
    return path[-1] == "stdin"


def _without_passwords(text: str) -> str:
    for password in sorted(set(embedded(text)), key=len, reverse=True):
        text = text.replace(password, MASK)
    return text
