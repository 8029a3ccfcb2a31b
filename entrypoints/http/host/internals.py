"""All that the guards take from Starlette, FastAPI and Python beyond their documented APIs.

tests/entrypoints/http/test_host_internals.py fails when a release changes any of it.
"""

import gc
import inspect
import traceback
from typing import Any

from starlette.requests import Request


def keep_body(request: Request, body: bytes) -> None:
    """Store a body where `Request.body`, which has no size limit, would have stored it."""
    request._body = body


def exception_handlers(request: Request) -> tuple[dict[Any, Any], dict[int, Any]]:
    """The application's exception handlers, by class and by status."""
    by_class, by_status = request.scope.get("starlette.exception_handlers", ({}, {}))
    return by_class, by_status


def effective_route(request: Request) -> Any:
    """The request's FastAPI route, with the defaults of the routers that include it."""
    route = request.scope.get("route")
    included = request.scope.get("fastapi", {}).get("effective_route_context")
    return included if included and getattr(included, "original_route", None) is route else route


def variables_of_caller() -> list[Any]:
    """The values that are in scope where the host's code has called into this package."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    host = next(f for f in frames if not f.f_globals.get("__name__", "").startswith("oncegate."))
    return [*host.f_locals.values(), *host.f_globals.values()]


def is_bound_to_its_name(function: Any) -> bool:
    """Whether the function's `def` has finished. It has not while its decorators are applied."""
    name, frames = getattr(function, "__name__", ""), traceback.walk_stack(inspect.currentframe())
    hosts = (f for f, _ in frames if not f.f_globals.get("__name__", "").startswith("oncegate."))
    scopes = [getattr(function, "__globals__", {}), *(frame.f_locals for frame in hosts)]
    return any(scope.get(name) is function for scope in scopes)


def objects_made_since(value: object) -> list[Any]:
    """At least the objects that are newer than *value*, of those that the garbage collector tracks.

    While *value* is in a young generation, so is all that is newer, and the heap need not be read.
    """
    young = gc.get_objects(0) + gc.get_objects(1)
    return young if id(value) in map(id, young) else gc.get_objects()
