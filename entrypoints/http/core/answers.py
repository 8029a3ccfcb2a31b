"""The JSON envelope, for results and for refusals."""

import secrets
import time
from collections.abc import Mapping

from pydantic_core import to_json
from starlette.responses import Response

from oncegate.domain import errors
from oncegate.domain.errors import OncegateError
from oncegate.domain.values import Frozen
from oncegate.entrypoints.http.core.large_answers import LARGE, LargeAnswer
from oncegate.entrypoints.views import View
from oncegate.ports import worker_protocol

STATUSES: Mapping[type, int] = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.TooSlow: 408,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.WrongMediaType: 415,
    errors.KeyReused: 422,
    errors.RateLimited: 429,
    errors.HeadersTooLarge: 431,
    errors.Unavailable: 503,
}
_OUTPUT_FIELDS = "output", "text"
"""The fields in which a view carries a job's output."""


def answer(
    data: View | None, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Wrap *data* in the envelope. A job's long output is encoded only as it is sent."""
    if data is not None:
        for name in _OUTPUT_FIELDS:
            if isinstance(text := vars(data).get(name), str) and len(text) > LARGE // 4:
                gap = secrets.token_hex(16)
                rest = envelope(status, "ok", {"data": data.model_copy(update={name: gap})})
                before, _, after = bytes(rest.body).partition(gap.encode())
                return LargeAnswer(text, status, headers, (before, after))
    return envelope(status, "ok", {"data": data}, headers)


def answer_value(value: Frozen) -> Response:
    """Wrap a message of the worker protocol in the envelope."""
    body = {"code": 200, "message": "ok", "data": value, "timestamp": time.time_ns() // 1_000_000}
    response = Response(worker_protocol.encode(body), media_type="application/json")
    # A worker can ask for any message again, so one that never reads may be refused a large one.
    return LargeAnswer.replacing(response) if len(response.body) > LARGE else response


def refusal(error: OncegateError, *, offered_bearer: bool = True) -> Response:
    fields = {"data": None, "detail": detail_of(error)}
    return envelope(status_of(error), error.code, fields, headers_of(error, offered_bearer))


def envelope(
    status: int, code: str, fields: Mapping[str, object], headers: Mapping[str, str] | None = None
) -> Response:
    body = {"code": status, "message": code, **fields, "timestamp": time.time_ns() // 1_000_000}
    return Response(to_json(body, by_alias=True), status, headers, "application/json")


def status_of(error: OncegateError | type[OncegateError]) -> int:
    kinds = (error if isinstance(error, type) else type(error)).__mro__
    return next((STATUSES[kind] for kind in kinds if kind in STATUSES), 500)


def detail_of(error: OncegateError) -> str:
    """Return the text for the caller. A server error gets a general one; the log has its cause."""
    return type(error).detail if status_of(error) >= 500 else error.detail


def headers_of(error: OncegateError, offered_bearer: bool = True) -> dict[str, str]:
    match error:
        case errors.InvalidToken() if not offered_bearer:  # RFC 6750, section 3.1
            return {"WWW-Authenticate": 'Bearer realm="oncegate"'}
        case errors.InsufficientScope():
            return {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
        case errors.InvalidToken():
            return {"WWW-Authenticate": 'Bearer error="invalid_token"'}
        case errors.RateLimited():
            return {"Retry-After": str(error.retry_after)}
        case errors.Unavailable():
            return {"Retry-After": "1"}
    return {}
