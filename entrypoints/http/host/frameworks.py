"""Checking, calling and answering for a host's handler, under Starlette or FastAPI."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Router

from oncegate.domain.errors import Invalid, Misconfigured, OncegateError
from oncegate.entrypoints.http.core.answers import refusal, status_of
from oncegate.entrypoints.http.core.context import RequestContext, require_bodiless, too_large
from oncegate.entrypoints.http.headers import stamp
from oncegate.entrypoints.http.host import internals

T = TypeVar("T")
Handler = Callable[..., Any]

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def require_handler(handler: object) -> None:
    if not (inspect.isfunction(handler) or inspect.ismethod(handler)):
        raise Misconfigured("Only a function or a method can be decorated as a route's handler.")
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise Misconfigured(f"{handler.__name__} is a generator; return a StreamingResponse.")


def require_unrouted(handler: Handler) -> None:
    """Above `@app.post(...)` a guard would come too late: the route keeps the bare function.

    Nothing leads from a function to its route, so the route is searched for. A function whose
    `def` has finished may be served both with and without a guard on purpose, so for that only
    the newest route of each application in scope counts.
    """
    layers = [handler]
    while hasattr(layers[-1], "__wrapped__"):
        layers.append(layers[-1].__wrapped__)
    # Avoid `isinstance` below, because it would evaluate a lazy proxy object.
    if any(map(internals.is_bound_to_its_name, layers)):
        in_scope = internals.variables_of_caller()
        apps = (each for each in in_scope if issubclass(type(each), Starlette | Router))
        routes = [route for app in apps for route in app.routes[-1:]]
    else:
        newer = internals.objects_made_since(layers[-1])
        routes = [each for each in newer if issubclass(type(each), BaseRoute)]
    if any(getattr(route, "endpoint", None) is layer for route in routes for layer in layers):
        raise Misconfigured(
            f"On {handler.__name__}, the guard must be below the route's decorator."
        )


async def run(handler: Handler, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(handler):
        return await handler(*args, **kwargs)
    result = await run_in_threadpool(lambda: handler(*args, **kwargs))
    # A plain decorator around an async function has only made the coroutine.
    return await result if inspect.iscoroutine(result) else result


def argument(kind: type[T], arguments: Iterable[object]) -> T | None:
    return next((each for each in arguments if isinstance(each, kind)), None)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limit: int) -> bytes | None:
    """The body, left for the handler to read again. None if it has been read as a form."""
    if (length := request.headers.get("content-length", "")).isdecimal() and float(length) > limit:
        raise too_large(limit)
    body = bytearray()
    try:
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                if len(body) + len(chunk) > limit:
                    raise too_large(limit)
                body += chunk
    except ClientDisconnect:
        raise Invalid("The body was cut short.") from None
    except RuntimeError:  # The stream has been read already.
        if media_type(request) not in (FORM, MULTIPART):
            raise
        return None
    if not body:
        require_bodiless(request)
    internals.keep_body(request, bytes(body))
    return await request.body()


def refuse(context: RequestContext, error: Exception) -> Response:
    known = error if isinstance(error, OncegateError) else OncegateError()
    log, request_id, status = context.runtime.log, context.origin.request_id or "", status_of(known)
    if status >= 500:
        log.failure("failure", error, request=request_id)
    log.info("refusal", request=request_id, status=status, code=known.code, **context.ids)
    response = refusal(known, offered_bearer=context.offers_bearer())
    stamp(response, request_id, context)
    return response


class Answered(Exception):
    """Takes a finished response out through the host's dependencies, which may have to roll back.

    It brings its own exception handler, so that the host need not register one.
    """

    def __init__(self, request: Request, response: Response) -> None:
        super().__init__(response.status_code)
        self.response = response
        internals.exception_handlers(request)[0].setdefault(Answered, _deliver)


async def _deliver(request: Request, answered: Answered) -> Response:
    return answered.response
