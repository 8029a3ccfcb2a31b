"""A JSON Schema of job files, made from the domain's dataclasses, whose fields are a file's keys.

It describes the usual spelling of each key and word. The readers also accept other letter cases,
and they check what a schema cannot, such as schedules and keys that exclude each other.
"""

from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from oncegate.adapters.jobfile import subscriptions
from oncegate.domain.jobs import pools
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.rules import MAX_RETRIES
from oncegate.domain.jobs.subscriptions import Subscription
from oncegate.domain.secret import Secret

_SCALAR = {"type": ["string", "number", "boolean"]}
_DURATION = {"type": "string", "pattern": "^([0-9]+ *[dhms] *)+$", "examples": ["30s", "1h30m"]}
_SIZE = {"type": ["string", "integer"], "pattern": "^[0-9]+ *([KMGT]iB|[kMGT]?B)?$", "minimum": 1}
_POOLS = {
    "description": "For each pool, how many attempts may run at once, over all workers.",
    "type": "object",
    "additionalProperties": {"type": "integer", "minimum": 1, "maximum": pools.MAX_SIZE},
}
_FLAT_TARGETS = ("Command", "Python", "OnDevice", "Workflow")
"""Their fields are keys of the job itself, while those of `Http` are a table."""


def schema() -> dict[str, Any]:
    config = ConfigDict(use_attribute_docstrings=True)
    generated = TypeAdapter(list[Definition], config=config).json_schema(schema_generator=_AsToml)
    types = generated["$defs"]
    del types["Function"]  # Only code can define one.
    keys = {"http": _reference("Http"), "notify": types.pop("Definition")["properties"]["notify"]}
    for name in (*_FLAT_TARGETS, "Rules"):
        keys |= types.pop(name)["properties"]
    del types["Param"]["properties"]["name"], types["Param"]["required"]
    del types["SecretCommand"]["properties"]["folder"]  # It is the file's own.
    types["Source"] = {**_table({"from": {"type": "string"}}), "required": ["from"]}
    particular: dict[str, Any] = {
        "command": {"type": ["string", "array"], "items": _SCALAR, "minItems": 1},
        "params": {"type": "object", "additionalProperties": _reference("Param")},
        "at": {"type": "string"},  # The format "date-time" would demand an offset.
        "timeout": {"anyOf": [_DURATION, {"const": "none"}]},
        "retries": {"type": "integer", "minimum": 0, "maximum": MAX_RETRIES},
        "output_limit": _SIZE,
    }
    for key, shape in particular.items():
        keys[key] = {"description": keys[key]["description"], **shape}
    jobs = {"type": "object", "additionalProperties": _reference("Job")}
    return {
        "$schema": _AsToml.schema_dialect,
        "title": "Oncegate job file",
        **_table({"defaults": _reference("Job"), "jobs": jobs, "pools": _POOLS}),
        "required": ["jobs"],
        "$defs": {"Job": _table(keys), **types},
    }


class _AsToml(GenerateJsonSchema):
    """Describes each type as it is written in a job file, which is not how it is stored."""

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        if schema["cls"] is Secret:
            return dict(_SCALAR)
        if schema["cls"] is Subscription:
            return dict(subscriptions.SCHEMA)
        table = super().dataclass_schema(schema)
        table["properties"].pop("kind", None)
        return table | {"additionalProperties": False}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # TOML has no null.

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return dict(_DURATION)

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        return _one_or_several(self.generate_inner(schema["items_schema"][0]))

    def frozenset_schema(self, schema: core_schema.FrozenSetSchema) -> JsonSchemaValue:
        return _one_or_several(self.generate_inner(schema["items_schema"]))

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _one_or_several(item: JsonSchemaValue) -> JsonSchemaValue:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _table(keys: dict[str, Any]) -> JsonSchemaValue:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _reference(name: str) -> JsonSchemaValue:
    return {"$ref": f"#/$defs/{name}"}
