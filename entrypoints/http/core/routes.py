"""Declaring routes. Each names its door, so none can be left open by forgetting."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from oncegate.domain.errors import InvalidToken, OncegateError
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.answers import refusal, status_of
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.large_answers import LARGE, AnswerBudget, LargeAnswer
from oncegate.entrypoints.http.headers import stamp
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.shares import Owner
from oncegate.entrypoints.views import View

C = TypeVar("C")
Handler = Callable[[RequestContext, C], Awaitable[Response]]


def _refuse_in_json(context: RequestContext, error: OncegateError) -> Response:
    return refusal(error, offered_bearer=context.offers_bearer())


@dataclass(frozen=True)
class Door(Generic[C]):
    """Turns a request into a caller, or refuses it, before anything else is looked at."""

    name: Literal["service", "admin", "device", "hook", "open"]
    admit: Callable[[RequestContext], Awaitable[C]]
    needs: str | None = None
    """The scope or permission that it asks for."""
    refuse: Callable[[RequestContext, OncegateError], Response] = _refuse_in_json


@dataclass(frozen=True)
class Operation(Generic[C]):
    """A route, with what the OpenAPI document says of it. It needs `answers` or `messages`."""

    method: str
    path: str
    door: Door[C]
    handler: Handler[C]
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    key: Literal["required", "optional"] | None = None
    """Whether it takes an Idempotency-Key."""
    answers: Mapping[int, type[View] | str | None] = field(default_factory=dict)
    """For each status: a view in the envelope, a media type, or no data."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers that its answers carry, each with its meaning."""
    refuses: tuple[type[OncegateError], ...] = ()
    """Its refusals, apart from those that follow from its door, path and inputs."""
    messages: tuple[type, type | None] | None = None
    """For a route of the worker protocol: the values that it takes and answers."""


class Routes(list[Operation[Any]]):
    def get(self, path: str, door: Door[C], **spec: Any) -> Callable[[Handler[C]], Handler[C]]:
        return self._declare("GET", path, door, spec)

    def post(self, path: str, door: Door[C], **spec: Any) -> Callable[[Handler[C]], Handler[C]]:
        return self._declare("POST", path, door, spec)

    def _declare(
        self, method: str, path: str, door: Door[C], spec: dict[str, Any]
    ) -> Callable[[Handler[C]], Handler[C]]:
        def declare(handler: Handler[C]) -> Handler[C]:
            self.append(Operation(method, path, door, handler, **spec))
            return handler

        return declare


class Endpoint:
    """An operation as an ASGI application: admit, handle, answer, log."""

    def __init__(
        self, operation: Operation[Any], runtime: Callable[[], Runtime], budget: AnswerBudget
    ) -> None:
        self._operation, self._runtime, self._budget = operation, runtime, budget
        self._route = f"{operation.method} {operation.path}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, door, code = time.perf_counter(), self._operation.door, "ok"
        context = RequestContext(self._runtime(), scope, receive)
        log, request_id = context.runtime.log, context.origin.request_id or ""
        charged = None
        try:
            await context.runtime.prepare()
            caller = await door.admit(context)
            response = await self._operation.handler(context, caller)
            if isinstance(response, LargeAnswer) or len(getattr(response, "body", b"")) > LARGE:
                response = charged = self._charge(context, response)
        except Exception as error:
            known = error if isinstance(error, OncegateError) else OncegateError()
            if status_of(known) >= 500:
                log.failure("failure", error, request=request_id)
            try:
                response, code = door.refuse(context, known), known.code
            except Exception as second:  # a host's error page might show the traceback
                log.failure("failure", second, request=request_id)
                response, code = refusal(OncegateError()), OncegateError.code
        stamp(response, request_id, context)
        try:
            await response(scope, receive, send)
        finally:
            if charged is not None:
                self._budget.release(_owner(context), charged)
        seconds = time.perf_counter() - started
        context.runtime.metrics.count_request(
            context.tenant, self._route, response.status_code, code, seconds
        )
        log.info(
            "request",
            request=request_id,
            route=self._route,
            status=response.status_code,
            code=code,
            ms=round(seconds * 100_000) / 100,
            **context.ids,
        )

    def _charge(self, context: RequestContext, response: Response) -> LargeAnswer:
        # Refuse only what the caller can ask for again. Other answers may show a secret once.
        refusable = self._operation.method == "GET" or isinstance(response, LargeAnswer)
        large = response if isinstance(response, LargeAnswer) else LargeAnswer.replacing(response)
        self._budget.charge(_owner(context), large, refusable=refusable)
        return large


def _owner(context: RequestContext) -> Owner:
    ids = context.ids
    return context.tenant, ids.get("key") or ids.get("device") or ids.get("user")


async def _anyone(context: RequestContext) -> None:
    return None


async def over_tls(context: RequestContext) -> None:
    """Admit anyone, but only over TLS or from this machine. Logins use it for their passwords."""
    context.require_tls()


OPEN = Door("open", _anyone)


def bearer(context: RequestContext) -> Secret:
    """Return the bearer token. Refuse two headers, since a proxy may have checked the other."""
    match context.headers(b"authorization"):
        case [value] if value[:7].lower() == "bearer ":
            # RFC 6750 allows several spaces before a service token. The device door wants one.
            token = value[7:].lstrip(" ")
            return Secret(token if token.startswith("fja_") else value[7:])
    raise InvalidToken
