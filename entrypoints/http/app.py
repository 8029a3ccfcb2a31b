"""The route table, and the ASGI application that serves it."""

import asyncio
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.routing import Router, compile_path
from starlette.types import Lifespan, Receive, Scope, Send

from oncegate.domain.errors import NotFound
from oncegate.entrypoints.http import health, openapi
from oncegate.entrypoints.http.admin.routes import routes as admin
from oncegate.entrypoints.http.auth import command_login, device_login, login, sso, verify
from oncegate.entrypoints.http.console import site
from oncegate.entrypoints.http.console.routes import routes as console
from oncegate.entrypoints.http.core.answers import envelope
from oncegate.entrypoints.http.core.context import RequestContext, below_mount
from oncegate.entrypoints.http.core.large_answers import AnswerBudget
from oncegate.entrypoints.http.core.routes import OPEN, Endpoint, Operation
from oncegate.entrypoints.http.device.routes import routes as device
from oncegate.entrypoints.http.hook.routes import routes as hook
from oncegate.entrypoints.http.service import executions, jobs, mcp, metrics
from oncegate.entrypoints.runtime import Runtime


@cache
def _document() -> dict[str, Any]:
    return openapi.document(OPERATIONS)


async def describe(context: RequestContext, caller: None) -> Response:
    url = context.public_url or context.root or "/"
    return JSONResponse(await asyncio.to_thread(_document) | {"servers": [{"url": url}]})


# Routes are tried in order, so the busiest door comes first.
OPERATIONS: list[Operation[Any]] = [
    *jobs.routes,
    *executions.routes,
    *metrics.routes,
    *mcp.routes,
    *device,
    *hook,
    *verify.routes,
    *login.routes,
    *command_login.routes,
    *device_login.routes,
    *sso.routes,
    *admin,
    *health.routes,
    *console,
    *site.fallbacks,
    Operation("GET", "/openapi.json", OPEN, describe),
]


class Application:
    """It routes by itself: that is quicker, and no refusal gets out without the envelope."""

    def __init__(
        self, runtime: Callable[[], Runtime], lifespan: Lifespan[Any] | None = None
    ) -> None:
        self._routes: dict[str, list[tuple[re.Pattern[str], Endpoint]]] = {"GET": [], "POST": []}
        budget = AnswerBudget()
        for each in OPERATIONS:
            route = compile_path(each.path)[0], Endpoint(each, runtime, budget)
            self._routes[each.method].append(route)
        self._routes["HEAD"] = self._routes["GET"]
        self._unmatched = Endpoint(Operation("*", "*", OPEN, self._refuse), runtime, budget)
        self._not_http = Router(redirect_slashes=False, lifespan=lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._not_http(scope, receive, send)
        path = below_mount(scope)
        for pattern, endpoint in self._routes.get(scope["method"], ()):
            if found := pattern.fullmatch(path):
                scope["path_params"] = found.groupdict()
                return await endpoint(scope, receive, send)
        return await self._unmatched(scope, receive, send)

    async def _refuse(self, context: RequestContext, caller: None) -> Response:
        path = below_mount(context.request.scope)
        allowed = ", ".join(
            method
            for method, routes in sorted(self._routes.items())
            if any(pattern.fullmatch(path) for pattern, _ in routes)
        )
        if not allowed:
            raise NotFound("There is no such route.")
        fields = {"data": None, "detail": f"This route takes {allowed}."}
        return envelope(405, "method_not_allowed", fields, {"Allow": allowed})
