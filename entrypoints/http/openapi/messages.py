"""The schemas of the worker protocol, whose messages are values and not pydantic models."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

PREFIX = "Worker"
"""Several of the values have the same name as a view."""
_TARGET = {
    "type": "object",
    "description": "What the job runs. Its `kind` is `command`, `http` or `python`.",
    "additionalProperties": True,
}


def name_of(message: type) -> str:
    return PREFIX + message.__name__


def schemas(messages: Iterable[type], place: str) -> dict[str, Any]:
    """The schemas of *messages* and of their parts, in a form that client generators understand."""
    wanted = [*messages]
    _, found = msgspec.json.schema_components(wanted, ref_template=f"{place}{PREFIX}{{name}}")
    if task := found.get("Task"):
        task["properties"]["target"] = _TARGET
    kept, names = {}, [each.__name__ for each in wanted]
    while names:
        if (title := PREFIX + (name := names.pop())) in kept:
            continue
        schema = kept[title] = _widened(found[name]) | {"title": title}
        if "enum" in schema:
            members = [f"{PREFIX}_{name}_{each}".upper() for each in schema["enum"]]
            schema |= {"type": "string", "x-enum-varnames": members}
        else:
            schema["additionalProperties"] = True
        names += re.findall(rf'"{place}{PREFIX}(\w+)"', json.dumps(schema))
    return dict(sorted(kept.items()))


def _widened(schema: Any) -> Any:
    """Give integers 64 bits, and leave out defaults, which generators mishandle in nested types."""
    if isinstance(schema, list):
        return [*map(_widened, schema)]
    if not isinstance(schema, dict):
        return schema
    wide = {"format": "int64"} if schema.get("type") == "integer" else {}
    return {key: _widened(each) for key, each in schema.items() if key != "default"} | wide
