"""The refusals that an operation can give. Most follow from its door and from what it takes."""

from collections.abc import Iterator
from typing import Any

from oncegate.domain import errors
from oncegate.entrypoints.http.core.routes import Operation

Kind = type[errors.OncegateError]

_EVERYWHERE: tuple[Kind, ...] = errors.HeadersTooLarge, errors.OncegateError, errors.Unavailable
_OF_BODY = errors.Invalid, errors.TooSlow, errors.TooLarge, errors.WrongMediaType
_OF_START = errors.JobNotFound, errors.InvalidParams, errors.KeyReused, errors.JobNotTriggerable
_OF_PASSWORD = errors.TlsRequired, errors.InvalidCredentials, errors.RateLimited
_OF_DOOR: dict[str, tuple[Kind, ...]] = {
    "service": (errors.InvalidToken, errors.InsufficientScope, errors.RateLimited),
    "admin": (errors.Unauthenticated,),
    "device": (errors.InvalidToken,),
}
_OF_OPERATION: dict[str, tuple[Kind, ...]] = {
    "cancel": (errors.Conflict,),
    "cancelExecution": (errors.Conflict,),
    "changePassword": _OF_PASSWORD,
    "claim": (errors.LeaseLost, errors.ExecutionAccessDenied),
    "createToken": (errors.JobNotFound,),
    "deviceLogin": _OF_PASSWORD,
    "heartbeat": (errors.LeaseLost,),
    "listAuditEvents": (errors.JobNotFound,),
    "listExecutions": (errors.JobNotFound,),
    "reportResult": (errors.LeaseLost, errors.Conflict),
    "rerunExecution": _OF_START,
    "rotateToken": (errors.Conflict,),
    "startJob": _OF_START,
    "trigger": _OF_START,
    "uploadEvidence": (*_OF_BODY, errors.Conflict),
}


def refusals(operation: Operation[Any], operation_id: str) -> Iterator[Kind]:
    door, path = operation.door, operation.path
    yield from _EVERYWHERE
    yield from _OF_OPERATION.get(operation_id, ())
    if door.name != "open":
        yield errors.TlsRequired
        yield from _OF_DOOR[door.name]
    if door.name == "admin" and operation.method != "GET":
        yield errors.CsrfFailed
    if door.name == "admin" and door.needs:
        yield errors.Forbidden
    if operation.query:
        yield errors.Invalid
    if operation.body:
        yield from _OF_BODY
    if operation.key:
        yield errors.InvalidKey
    if "{" in path:
        yield errors.NotFound
    for noun, missing, denied in (
        ("/jobs/{", errors.JobNotFound, errors.JobAccessDenied),
        ("/executions/{", errors.ExecutionNotFound, errors.ExecutionAccessDenied),
    ):
        if noun in path:
            yield from (missing,) if door.name == "admin" else (missing, denied)
