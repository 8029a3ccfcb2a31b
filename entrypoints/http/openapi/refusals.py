"""The refusals that an operation can give, as follows from its door and from what it takes."""

from collections.abc import Iterator
from typing import Any

from oncegate.domain import errors
from oncegate.entrypoints.http.routes import Operation

Kind = type[errors.OncegateError]

_EVERYWHERE = errors.HeadersTooLarge, errors.OncegateError, errors.Unavailable
_AT_DOOR: dict[str, tuple[Kind, ...]] = {
    "service": (errors.InvalidToken, errors.InsufficientScope, errors.RateLimited),
    "admin": (errors.Unauthenticated,),
    "device": (errors.InvalidToken,),
}


def refusals(operation: Operation[Any]) -> Iterator[Kind]:
    door, path, writes = operation.door, operation.path, operation.method != "GET"
    yield from _EVERYWHERE
    if door.name != "open":
        yield from (*_AT_DOOR[door.name], errors.TlsRequired)
    if door.name == "admin":
        yield from [errors.CsrfFailed] if writes else []
        yield from [errors.Forbidden] if door.needs else []
    if operation.query or operation.body:
        yield errors.Invalid
    if operation.body:
        yield from (errors.TooSlow, errors.TooLarge, errors.WrongMediaType)
    if operation.key:
        yield errors.InvalidKey
    if "{" in path:
        yield errors.NotFound
        yield from [errors.Conflict] if writes else []
    if "/jobs/{" in path:
        yield errors.JobNotFound
        yield from [errors.JobAccessDenied] if door.name != "admin" else []
    if "/executions/{" in path:
        yield errors.ExecutionNotFound
        yield from [errors.ExecutionAccessDenied] if door.name != "admin" else []
    if path.endswith("/{job}/executions"):
        yield from (errors.InvalidParams, errors.KeyReused, errors.JobNotTriggerable)
