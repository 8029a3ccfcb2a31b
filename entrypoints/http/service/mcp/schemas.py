"""What an agent is told: each tool's name, description and JSON Schema."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.params import MAX_ITEMS, Param, ParamType
from oncegate.domain.runs.idempotency import KEY
from oncegate.entrypoints.http.core.inputs import Body

Json = dict[str, Any]

WAIT, CANCEL = "wait_for_execution", "cancel_execution"
KEY_ARGUMENT = "idempotency_key"
_DISPLACED = "_idempotency_key"
"""The argument for a job's own parameter of that name. No parameter begins with an underscore."""

# The protocol allows more, but these are the names that the models' own APIs all accept.
_LONGEST_NAME = 64
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_BY_ID = re.compile(r"_([0-9]+)_.*")


class ExecutionArguments(Body, alias_generator=None):
    execution_id: str
    """The `id` that a job's tool answered with."""


class WaitArguments(ExecutionArguments):
    seconds: float = Field(25, ge=0, le=50)
    """How long to wait at most. With 0 the present state is shown at once."""


def tool_name(job: Job) -> str:
    """The job's name if a tool can have it, or else one that holds the job's id.

    No job's name begins with an underscore, so the two kinds cannot clash.
    """
    safe = _UNSAFE.sub("_", job.name)
    if safe == job.name and len(safe) <= _LONGEST_NAME and safe not in (WAIT, CANCEL):
        return safe
    return f"_{job.id}_{safe}"[:_LONGEST_NAME]


def job_of(name: str) -> str:
    """The name or id of the only job whose tool might have this name."""
    return found[1] if (found := _BY_ID.fullmatch(name)) else name


def params_of(job: Job, arguments: Mapping[str, object]) -> dict[str, object]:
    for param in job.rules.params:
        if param.secret and _argument(param) in arguments:
            raise InvalidParams(f"The parameter {param.name!r} is secret, so no tool takes it.")
    names = {_argument(param): param.name for param in job.rules.params}
    return {names.get(name, name): arguments[name] for name in arguments if name != KEY_ARGUMENT}


def job_tool(job: Job) -> Json:
    params = [param for param in job.rules.params if not param.secret]
    key = {
        "type": "string",
        "pattern": f"^{KEY}$",
        "description": "Make up a new key, such as a UUID, for each run that you want. To retry a "
        "call, send the same key again: the job then runs only once.",
    }
    sentences = [
        job.rules.description,
        f"Starts the job {job.name!r} and answers at once; {WAIT} gives the outcome.",
        "It runs only after a person has approved it." if job.rules.approval else "",
    ]
    return {
        "name": tool_name(job),
        "title": job.name,
        "description": "\n".join(filter(None, sentences)),
        "inputSchema": {
            "type": "object",
            "properties": {KEY_ARGUMENT: key} | {_argument(p): _schema(p) for p in params},
            "required": [KEY_ARGUMENT, *(_argument(param) for param in params if param.required)],
            "additionalProperties": False,
        },
        "annotations": {"idempotentHint": True},
    }


def execution_tools() -> list[Json]:
    return [
        {
            "name": WAIT,
            "description": "Waits for an execution that you started. If its `status` is still "
            "ACCEPTED or RUNNING, call again; `waitingFor` says why it has not begun. Where the "
            "job shares its output, `output` has the end of it.",
            "inputSchema": WaitArguments.model_json_schema(),
            "annotations": {"readOnlyHint": True},
        },
        {
            "name": CANCEL,
            "description": "Ends an execution that you started, or has it stopped if it runs.",
            "inputSchema": ExecutionArguments.model_json_schema(),
            "annotations": {"idempotentHint": True},
        },
    ]


def _argument(param: Param) -> str:
    return _DISPLACED if param.name == KEY_ARGUMENT else param.name


def _schema(param: Param) -> Json:
    """Like the rest of the service door, it shows neither the default nor the pattern."""
    choices = {"enum": list(param.choices)} if param.choices else {}
    schema: Json
    match param.type:
        case ParamType.LIST:
            schema = {
                "type": "array",
                "items": {"type": "string", **choices},
                "maxItems": MAX_ITEMS,
            }
        case ParamType.DATE:
            schema = {"type": "string", "format": "date", **choices}
        case _:
            schema = {"type": param.type.value, **choices}
    more = {"minimum": param.min, "maximum": param.max, "description": param.description or None}
    return schema | {keyword: value for keyword, value in more.items() if value is not None}
