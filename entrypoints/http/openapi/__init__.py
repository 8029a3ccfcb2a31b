"""The OpenAPI document, made from the routes and from the models that they use.

It keeps to the part of OpenAPI 3.1 that client generators understand. They fail on a bare `null`
type and on `allOf` with `const`, and they need one named type for all of an operation's successes.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_snake
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from oncegate.domain.runs.idempotency import KEY
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.core.answers import status_of
from oncegate.entrypoints.http.core.routes import Operation
from oncegate.entrypoints.http.openapi import messages
from oncegate.entrypoints.http.openapi.refusals import refusals, starts_execution
from oncegate.ports import worker_protocol

Json = dict[str, Any]
Refs = dict[tuple[Any, JsonSchemaMode], Json]

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_SCHEMES = {
    "serviceToken": {
        "type": "http",
        "scheme": "bearer",
        "description": "A service account's token, which begins with `fja_`.",
    },
    "session": {
        "type": "apiKey",
        "in": "cookie",
        "name": cookies.SESSION,
        "description": "An admin's session, from the form at `/login`.",
    },
    "csrfToken": {
        "type": "apiKey",
        "in": "header",
        "name": "X-CSRF-Token",
        "description": f"The value of the cookie `{cookies.CSRF}`, which is sent as well.",
    },
    "deviceSecret": {
        "type": "http",
        "scheme": "bearer",
        "description": "Of a direct device or a worker.",
    },
    "hookProof": {
        "type": "http",
        "scheme": "bearer",
        "description": "The hook's secret. Most providers send their own signature instead.",
    },
    "deviceId": {"type": "apiKey", "in": "header", "name": "X-Device-ID"},
    "accessToken": {
        "type": "http",
        "scheme": "bearer",
        "description": "Of a buyer on a paired device, from `/api/v1/auth/token`.",
    },
}
_WIDE = {"format": "int64"}  # Generators take any other integer to have 32 bits.
_PLAIN_ENUMS = "Status", "TriggerType"
_NO_DATA = {"type": ["object", "null"], "description": "Always null."}
_UPLOAD = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": _TEXT | {"format": "binary"}},
}
_OTHER_BODIES = {
    "deliver": {"content": {"application/json": {"schema": {"type": "object"}}}},
    "uploadEvidence": {"required": True, "content": {"multipart/form-data": {"schema": _UPLOAD}}},
    "uploadFile": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    },
}


class _Schemas(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # Generators would make a type of each title.

    def int_schema(self, schema: Any) -> Json:
        return super().int_schema(schema) | _WIDE

    def enum_schema(self, schema: Any) -> Json:
        # Go puts the members of all enums in one namespace, where FAILED may stand only once.
        result = super().enum_schema(schema)
        if result["title"] not in _PLAIN_ENUMS:
            prefix = to_snake(result["title"]).upper()
            result["x-enum-varnames"] = [f"{prefix}_{each.name}" for each in schema["members"]]
        return result

    def model_schema(self, schema: Any) -> Json:
        # A later release may add fields to an answer. A Go client refuses them unless it is told.
        extensible = {"additionalProperties": True} if self.mode == "serialization" else {}
        return super().model_schema(schema) | extensible


class _QuerySchemas(_Schemas):
    """A query string has no way to write null, so an optional value is simply left out."""

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        return {
            k: value for k, value in super().default_schema(schema).items() if value is not None
        }


def document(operations: Iterable[Operation[Any]]) -> Json:
    """The whole document except `servers`, which depends on where the gate is reached."""
    shown = [operation for operation in operations if operation.answers or operation.messages]
    refs, schemas = models_json_schema(
        list(_models(shown)), ref_template=_SCHEMAS + "{model}", schema_generator=_Schemas
    )
    paths: defaultdict[str, Json] = defaultdict(dict)
    for operation in shown:
        paths[operation.path][operation.method.lower()] = _operation(operation, refs)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Oncegate", "version": version("oncegate")},
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"] | dict(_envelopes(shown, refs)) | _messages(shown),
            "securitySchemes": _SCHEMES,
        },
    }


def _models(
    operations: Sequence[Operation[Any]],
) -> Iterator[tuple[type[BaseModel], JsonSchemaMode]]:
    for operation in operations:
        if operation.body:
            yield operation.body, "validation"
        for view in operation.answers.values():
            if isinstance(view, type):
                yield view, "serialization"


def _operation(operation: Operation[Any], refs: Refs) -> Json:
    summary, _, description = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    name = to_camel(operation.handler.__name__)
    body = _body(operation.body, refs) if operation.body else _OTHER_BODIES.get(name)
    if operation.messages:
        body = {"required": True, "content": _json(messages.name_of(operation.messages[0]))}
    return {
        "operationId": name,
        "tags": [operation.door.name],
        "summary": summary,
        **({"description": description} if description else {}),
        "security": _security(operation),
        "parameters": list(_parameters(operation)),
        **({"requestBody": body} if body else {}),
        "responses": dict(_answers(operation, refs)) | dict(_refusals(operation, bool(body))),
    }


def _security(operation: Operation[Any]) -> list[Json]:
    needs = [str(operation.door.needs)] if operation.door.needs else []
    match operation.door.name:
        case "service":
            return [{"serviceToken": needs}]
        case "admin":
            return [{"session": needs} | ({} if operation.method == "GET" else {"csrfToken": []})]
        case "hook":
            return [{"hookProof": []}]
        case "device" if operation.path.startswith(worker_protocol.PREFIX):
            return [{"deviceSecret": [], "deviceId": []}]
        case "device":
            return [{"deviceSecret": [], "deviceId": []}, {"accessToken": []}]
    return []


def _parameters(operation: Operation[Any]) -> Iterator[Json]:
    for name in re.findall(r"{(\w+)}", operation.path):
        yield {"name": name, "in": "path", "required": True, "schema": _TEXT | {"minLength": 1}}
    if operation.key:
        yield {
            "name": "Idempotency-Key",
            "in": "header",
            "required": operation.key == "required",
            "description": "Send the same key again to retry safely.",
            "schema": _TEXT | {"pattern": f'^({KEY}|"{KEY}")$'},
        }
    if operation.query:
        query = operation.query.model_json_schema(schema_generator=_QuerySchemas)
        for name, schema in query["properties"].items():
            about = {"description": schema.pop("description")} if "description" in schema else {}
            required = name in query.get("required", ())
            yield {"name": name, "in": "query", "required": required, **about, "schema": schema}


def _body(model: type[BaseModel], refs: Refs) -> Json:
    return {
        "required": any(field.is_required() for field in model.model_fields.values()),
        "content": {"application/json": {"schema": refs[model, "validation"]}},
    }


def _answers(operation: Operation[Any], refs: Refs) -> Iterator[tuple[str, Json]]:
    if operation.messages and operation.messages[1]:
        content = _json(f"{messages.name_of(operation.messages[1])}Envelope")
        yield "200", {"description": HTTPStatus.OK.phrase, "content": content}
    for status, data in operation.answers.items():
        answer: Json = {"description": HTTPStatus(status).phrase}
        if isinstance(data, str):
            # A file that is plainly an image is given its own type.
            kinds = [data, "image/*"] if data == "application/octet-stream" else [data]
            answer["content"] = {kind: {} for kind in kinds}
        elif status != HTTPStatus.NO_CONTENT:
            answer["content"] = _json(_envelope_name(data, refs))
        headers = dict(operation.headers)
        if starts_execution(operation):
            headers["Location"] = "Where the execution is shown."
            if status == HTTPStatus.OK:
                headers["Idempotent-Replayed"] = "`true`: the key had been used before."
        yield str(status), answer | {"headers": _headers(headers)}


def _envelopes(operations: Sequence[Operation[Any]], refs: Refs) -> Iterator[tuple[str, Json]]:
    """The named schemas of whole bodies: one for a refusal, and one around each view."""
    yield "Refusal", _envelope(_NO_DATA, detail=_TEXT | {"description": "A sentence for people."})
    yield _envelope_name(None, refs), _envelope(_NO_DATA)
    for model, mode in _models(operations):
        if mode == "serialization":
            yield _envelope_name(model, refs), _envelope(refs[model, mode])


def _messages(operations: Sequence[Operation[Any]]) -> Json:
    pairs = [each.messages for each in operations if each.messages]
    answers = (messages.name_of(answer) for _, answer in pairs if answer)
    envelopes = {f"{name}Envelope": _envelope({"$ref": _SCHEMAS + name}) for name in answers}
    return messages.schemas((each for pair in pairs for each in pair if each), _SCHEMAS) | envelopes


def _envelope_name(view: type[BaseModel] | None, refs: Refs) -> str:
    name = refs[view, "serialization"]["$ref"].removeprefix(_SCHEMAS) if view else "Empty"
    return f"{name}Answer"


def _envelope(data: Json, **more: Json) -> Json:
    properties = {
        "code": {"type": "integer", "description": "The HTTP status."},
        "message": _TEXT | {"description": "`ok`, or a refusal's stable code, for programs."},
        "data": data,
        **more,
        "timestamp": {"type": "integer", "description": "Epoch milliseconds.", **_WIDE},
    }
    return {
        "type": "object",
        "required": list(properties),
        "properties": properties,
        "additionalProperties": True,
    }


def _json(schema_name: str) -> Json:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + schema_name}}}


def _refusals(operation: Operation[Any], takes_body: bool) -> Iterator[tuple[str, Json]]:
    codes: defaultdict[int, set[str]] = defaultdict(set)
    for kind in refusals(operation, takes_body):
        codes[status_of(kind)].add(kind.code)
    for status, names in sorted(codes.items()):
        headers = {}
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            headers["Retry-After"] = "Seconds to wait before trying again."
        if "invalid_token" in names:
            headers["WWW-Authenticate"] = "The bearer challenge."
        yield (
            str(status),
            {
                "description": ", ".join(f"`{message}`" for message in sorted(names)),
                "headers": _headers(headers),
                "content": _json("Refusal"),
            },
        )


def _headers(meanings: dict[str, str]) -> Json:
    return {
        name: {"description": meaning, "required": True, "schema": _TEXT}
        for name, meaning in meanings.items()
    }
