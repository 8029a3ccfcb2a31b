"""The route table, and the ASGI application that serves it."""

import asyncio
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route, Router
from starlette.types import ASGIApp, Lifespan

from oncegate.domain.errors import NotFound
from oncegate.entrypoints.bootstrap import Core
from oncegate.entrypoints.http import (
    admin,
    device,
    evidence,
    health,
    login,
    metrics,
    openapi,
    service,
    verify,
)
from oncegate.entrypoints.http.answers import envelope
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console import site
from oncegate.entrypoints.http.doors import OPEN
from oncegate.entrypoints.http.routes import Endpoint, Operation, Prepare


@cache
def _document() -> dict[str, Any]:
    return openapi.document(OPERATIONS)


async def describe(call: Call, caller: None) -> Response:
    url = call.core.settings.public_url or call.root or "/"
    return JSONResponse(await asyncio.to_thread(_document) | {"servers": [{"url": url}]})


# Routes are tried in order, so the busiest door comes first.
OPERATIONS: list[Operation[Any]] = [
    *service.routes,
    *verify.routes,
    *device.routes,
    *evidence.routes,
    *admin.routes,
    *login.routes,
    *health.routes,
    *metrics.routes,
    *site.routes,
    Operation("GET", "/openapi.json", OPEN, describe),
]


def build(core: Callable[[], Core], prepare: Prepare, lifespan: Lifespan[Any]) -> ASGIApp:
    routes = [
        Route(each.path, Endpoint(each, core, prepare), methods=[each.method])
        for each in OPERATIONS
    ]

    async def unmatched(call: Call, caller: None) -> Response:
        near = [each for each in routes if each.matches(call.request.scope)[0] is Match.PARTIAL]
        if not near:
            raise NotFound("There is no such route.")
        allowed = ", ".join(sorted({method for each in near for method in each.methods or ()}))
        fields = {"data": None, "detail": f"This route takes {allowed}."}
        return envelope(405, "method_not_allowed", fields, {"Allow": allowed})

    # It matches all that is left, so the router never gets to answer outside the envelope.
    rest = Route("/", Endpoint(Operation("*", "*", OPEN, unmatched), core, prepare))
    rest.path_regex = re.compile("")  # "{rest:path}" would stop at a newline
    return Router([*routes, rest], redirect_slashes=False, lifespan=lifespan)
