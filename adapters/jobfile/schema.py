"""A JSON Schema of job files, made from the domain's values, whose fields are a file's keys.

It describes the usual spelling of each key and word. The readers also accept other letter cases,
and they check what a schema cannot, such as schedules and keys that exclude each other.
"""

import ast
from inspect import cleandoc, getsource
from itertools import pairwise
from typing import Any

from msgspec import inspect

from oncegate.adapters.jobfile import inline, subscriptions
from oncegate.domain.jobs import pools
from oncegate.domain.jobs.calendars import ClosedDays
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.rules import MAX_RETRIES
from oncegate.domain.jobs.subscriptions import Subscription
from oncegate.domain.secret import Secret

Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_DURATION = {"type": "string", "pattern": "^([0-9]+ *[dhms] *)+$", "examples": ["30s", "1h30m"]}
_SIZE = {"type": ["string", "integer"], "pattern": "^[0-9]+ *([KMGT]iB|[kMGT]?B)?$", "minimum": 1}
_POOLS = {
    "description": "For each pool, how many attempts may run at once, over all workers.",
    "type": "object",
    "additionalProperties": {"type": "integer", "minimum": 1, "maximum": pools.MAX_SIZE},
}
_SOURCE = {"description": "The name of the source that owns these jobs.", "type": "string"}
_FLAT_TARGETS = ("Command", "Python", "OnDevice", "Workflow")
"""Their fields are keys of the job itself, while those of `Http` are a table."""
_NULL = inspect.NoneType()
_JSON_TYPES = {
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.StrType: "string",
    inspect.DateTimeType: "string",
}
_NOT_WRITTEN_AS_FIELDS: dict[type, Schema] = {Secret: _SCALAR, Subscription: subscriptions.SCHEMA}


def schema() -> Schema:
    types: dict[str, Schema] = {}
    _describe(inspect.type_info(Definition), types)
    del types["Function"]  # Only code can define one.
    own = types.pop("Definition")["properties"]
    keys = {"http": _reference("Http"), **{key: own[key] for key in ("notify", "renamed_from")}}
    for name in (*_FLAT_TARGETS, "Rules"):
        keys |= types.pop(name)["properties"]
    del keys["default_cwd"]  # It follows from `runs_on`.
    del types["Param"]["properties"]["name"], types["Param"]["required"]
    del types["Param"]["properties"]["any_type"]  # Only an inline step has such a parameter.
    del types["SecretCommand"]["properties"]["folder"]  # It is the file's own.
    types["Source"] = {**_table({"from": {"type": "string"}}), "required": ["from"]}
    of_param = types["Param"]["properties"]
    del of_param["choices_from"], types["ChoicesFrom"]
    of_param["choices"]["anyOf"].append(_reference("Source"))
    particular: dict[str, Any] = {
        "command": {"type": ["string", "array"], "items": _SCALAR, "minItems": 1},
        "params": {"type": "object", "additionalProperties": _reference("Param")},
        "at": {"type": "string"},  # The format "date-time" would demand an offset.
        "timeout": {"anyOf": [_DURATION, {"const": "none"}]},
        "retries": {"type": "integer", "minimum": 0, "maximum": MAX_RETRIES},
        "memory": _SIZE,
        "output_limit": _SIZE,
    }
    for key, shape in particular.items():
        keys[key] = {"description": keys[key]["description"], **shape}
    of_job = {key: keys[key] for key in keys if key not in inline.FOR_THE_WORKFLOW}
    types["Step"]["properties"] = of_job | types["Step"]["properties"]
    del types["Step"]["required"]
    types["Step"]["anyOf"] = [{"required": [key]} for key in ("job", *inline.KINDS)]
    calendars = _describe(inspect.type_info(dict[str, ClosedDays]), types)
    jobs = {"type": "object", "additionalProperties": _reference("Job")}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Oncegate job file",
        **_table(
            {
                "defaults": _reference("Job"),
                "jobs": jobs,
                "pools": _POOLS,
                "calendars": calendars,
                "source": _SOURCE,
            }
        ),
        "required": ["jobs"],
        "$defs": {"Job": _table(keys), **dict(sorted(types.items()))},
    }


def _describe(kind: inspect.Type, types: dict[str, Schema]) -> Schema:
    """Describe a type as a job file writes it. Each class that it refers to is added to *types*."""
    match kind:
        case inspect.StructType(cls=cls) | inspect.EnumType(cls=cls):
            types[cls.__name__] = _NOT_WRITTEN_AS_FIELDS.get(cls) or _describe_class(kind, types)
            return _reference(cls.__name__)
        case inspect.UnionType(types=members):  # TOML has no null.
            return _any_of([_describe(each, types) for each in members if each != _NULL])
        case inspect.ListType(item_type=item):
            return {"type": "array", "items": _describe(item, types)}
        case inspect.CollectionType(item_type=item):  # A single item needs no brackets.
            one = _describe(item, types)
            return _any_of([one, {"type": "array", "items": one}])
        case inspect.DictType(value_type=item):
            return {"type": "object", "additionalProperties": _describe(item, types)}
        case inspect.TimeDeltaType():
            return _DURATION
    return {"type": _JSON_TYPES[type(kind)]}


def _describe_class(
    kind: inspect.StructType | inspect.EnumType, types: dict[str, Schema]
) -> Schema:
    described: Schema = {"title": kind.cls.__name__}
    if kind.cls.__doc__:
        described["description"] = cleandoc(kind.cls.__doc__)
    if isinstance(kind, inspect.EnumType):
        return described | {"type": "string", "enum": [each.value for each in kind.cls]}
    keys, texts = {}, _field_docstrings(kind.cls)
    for field in kind.fields:
        if (kind.cls, field.name) == (Definition, "inline"):  # A file has these in its steps.
            continue
        text = {"description": texts[field.name]} if field.name in texts else {}
        keys[field.encode_name] = _describe(field.type, types) | text
    required = [field.encode_name for field in kind.fields if field.required]
    return described | _table(keys) | {"required": required}


def _field_docstrings(cls: type) -> dict[str, str]:
    """Read the docstrings of a class's fields from its source, because Python discards them."""
    found = {}
    for pair in pairwise(ast.iter_child_nodes(ast.parse(getsource(cls)).body[0])):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = cleandoc(text)
    return found


def _any_of(options: list[Schema]) -> Schema:
    flat = [each for option in options for each in option.get("anyOf", [option])]
    distinct = [each for place, each in enumerate(flat) if each not in flat[:place]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _table(keys: dict[str, Any]) -> Schema:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
