"""The key `on` of a job: its subscriptions to hooks."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from oncegate.adapters.jobfile.values import entries, record, several, table, text, trimmed
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.params import Scalar, as_json
from oncegate.domain.jobs.subscriptions import Assignment, Filter, Glob, Subscription
from oncegate.domain.lookups import Lookup


def _table_of(keys: dict[str, Any], required: str) -> dict[str, Any]:
    shape = {"type": "object", "properties": keys, "additionalProperties": False}
    return shape | {"required": [required]}


_TEXT = {"type": "string"}
_PLAIN = {"type": ["string", "number", "boolean", "array"]}
SCHEMA = _table_of(
    {
        "hook": _TEXT | {"description": "The name of the hook."},
        "when": {
            "type": "object",
            "description": "Dotted paths, each with a value, a { glob = ... }, or a list of these.",
        },
        "params": {
            "type": "object",
            "description": "Parameters, each with a value or a { from = ... }.",
            "additionalProperties": {"anyOf": [_PLAIN, _table_of({"from": _TEXT}, "from")]},
        },
    },
    "hook",
)


def subscription(value: object) -> Subscription:
    return Subscription(
        **record(value, {"hook": trimmed, "when": _when, "params": _params}, "hook")
    )


def _when(value: object) -> tuple[Filter, ...]:
    return tuple(entries(_flattened(value), _filter))


def _filter(path: str, wanted: object) -> Filter:
    return Filter(Lookup(path), several(wanted, _wanted))


def _flattened(value: object) -> Iterator[tuple[str, object]]:
    """TOML reads a path that has no quotes around it as tables within tables."""
    for key, item in table(value).items():
        if isinstance(item, Mapping) and item and "glob" not in map(str.lower, table(item)):
            yield from ((f"{key}.{path}", wanted) for path, wanted in _flattened(item))
        else:
            yield key.strip(), item


def _wanted(value: object) -> Scalar | Glob:
    if isinstance(value, Mapping):
        return Glob(**record(value, {"glob": text}, "glob"))
    return _scalar(value)


def _params(value: object) -> tuple[Assignment, ...]:
    written = table(value).items()
    return tuple(entries(written, lambda name, item: Assignment(name, _assigned(item))))


def _assigned(value: object) -> Scalar | tuple[str, ...] | Lookup:
    if isinstance(value, Mapping):
        return Lookup(record(value, {"from": trimmed}, "from")["from"])
    return several(value, text) if isinstance(value, list | tuple) else _scalar(as_json(value))


def _scalar(value: object) -> Scalar:
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, int | str):
        return value
    raise Invalid("The value must be text, a number, true or false.")
