"""The refusals that an operation can give.

Most follow from its door, its path and its inputs. A route declares any others in `refuses`.
"""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from oncegate.domain import errors
from oncegate.entrypoints.http.core.routes import Operation
from oncegate.ports import worker_protocol

Kind = type[errors.OncegateError]

_EVERYWHERE: tuple[Kind, ...] = errors.HeadersTooLarge, errors.OncegateError, errors.Unavailable
_OF_BODY = errors.Invalid, errors.TooSlow, errors.TooLarge, errors.WrongMediaType
_OF_START = errors.JobNotFound, errors.InvalidParams, errors.KeyReused, errors.JobNotTriggerable
_OF_DOOR: dict[str, tuple[Kind, ...]] = {
    "service": (errors.InvalidToken, errors.InsufficientScope, errors.RateLimited),
    "admin": (errors.Unauthenticated, errors.SecondFactorRequired, errors.RateLimited),
    "device": (errors.InvalidToken, errors.RateLimited),
    "hook": (errors.InvalidCredentials, errors.Invalid, errors.TooSlow, errors.TooLarge),
}


def starts_execution(operation: Operation[Any]) -> bool:
    return isinstance(operation.answers.get(HTTPStatus.ACCEPTED), type)


def refusals(operation: Operation[Any], takes_body: bool) -> Iterator[Kind]:
    door, path, writes = operation.door, operation.path, operation.method != "GET"
    yield from _EVERYWHERE
    yield from operation.refuses
    if door.name != "open":
        yield errors.TlsRequired
        yield from _OF_DOOR[door.name]
    if door.name == "admin" and writes:
        yield errors.CsrfFailed
    if door.name == "device" and writes:
        yield errors.Forbidden
    if door.name == "device" and writes and not path.startswith(worker_protocol.PREFIX):
        yield from (errors.LeaseLost, errors.ExecutionAccessDenied)
    if door.name == "admin" and door.needs:
        yield errors.Forbidden
    if operation.query:
        yield errors.Invalid
    if takes_body and door.name != "hook":
        yield from _OF_BODY
    for inputs in operation.query, operation.body:
        if inputs and inputs.model_fields.keys() & {"job", "jobs"}:
            yield errors.JobNotFound
    if starts_execution(operation):
        yield from _OF_START
    if writes and "/executions/{" in path:
        yield errors.Conflict
    if operation.key:
        yield errors.InvalidKey
    if "{" in path and door.name != "hook":
        yield errors.NotFound
    for noun, missing, denied in (
        ("/jobs/{", errors.JobNotFound, errors.JobAccessDenied),
        ("/executions/{", errors.ExecutionNotFound, errors.ExecutionAccessDenied),
    ):
        if noun in path:
            yield from (missing,) if door.name == "admin" else (missing, denied)
