"""`/mcp`: the service door for agents, over the Model Context Protocol."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict
from starlette.responses import Response

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.grants import Scope, is_loopback
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.access.tokens import Meter
from oncegate.domain.errors import Forbidden, Invalid, Misconfigured
from oncegate.domain.runs.causes import Cause
from oncegate.domain.values import replace
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.http.core.answers import envelope
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.http.service.door import admit_service, count

routes = Routes()

Exchange = Callable[[RequestContext, ServicePrincipal, bytes], Awaitable[Response]]
"""Answers one message of the protocol with the caller's tools."""


class McpMessage(Body):
    """One JSON-RPC request or notification."""

    model_config = ConfigDict(extra="ignore")

    jsonrpc: Literal["2.0"]
    id: int | str | None = None
    method: str
    params: dict[str, Any] | None = None

    @property
    def meter(self) -> Meter:
        """Starting and cancelling count as triggers, as they do on the other routes."""
        from oncegate.entrypoints.http.service.mcp.schemas import WAIT

        acts = self.method == "tools/call" and (self.params or {}).get("name") != WAIT
        return Meter.TRIGGER if acts else Meter.READ


async def _admit(context: RequestContext) -> ServicePrincipal:
    caller = await admit_service(context)
    permit(caller, Action.START_JOBS)
    if any(origin.lower() != _own_origin(context) for origin in context.headers(b"origin")):
        raise Forbidden("A page of another origin may not use /mcp.")
    return replace(caller, cause=Cause.MCP)


@routes.post(
    "/mcp",
    Door("service", _admit, Scope.JOBS_TRIGGER),
    body=McpMessage,
    answers={200: "application/json", 202: "application/json"},
    refuses=(Forbidden,),
)
async def mcp(context: RequestContext, caller: ServicePrincipal) -> Response:
    """Answer one message of the Model Context Protocol, over stateless Streamable HTTP.

    Each job that the token may start is a tool. What passes the door is answered in JSON-RPC, with
    the statuses that the protocol gives, such as 202 for a notification.
    """
    try:
        message = await context.json(McpMessage)
    except Invalid:
        await count(context, caller, Meter.READ)
        raise
    await count(context, caller, message.meter)
    try:
        exchange = _load() if _load.cache_info().currsize else await asyncio.to_thread(_load)
    except Misconfigured as error:  # Unlike other failures, this one is shown to the caller.
        context.runtime.log.failure("failure", error, request=context.origin.request_id)
        return envelope(500, error.code, {"data": None, "detail": error.detail})
    body = message.model_dump_json(exclude_unset=True).encode()
    return await exchange(context, caller, body)


@cache
def _load() -> Exchange:
    """Import the SDK, which is too slow to do on the event loop."""
    with extra("mcp", "The route /mcp"):
        from oncegate.entrypoints.http.service.mcp.protocol import exchange
    # Without a handler, Python would print the SDK's remarks on bad requests among our JSON lines.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    return exchange


def _own_origin(context: RequestContext) -> str | None:
    """Return the gate's origin. Because of DNS rebinding, Host is trusted only for loopback."""
    url = urlsplit(context.runtime.settings.public_url or str(context.request.base_url))
    if not (context.runtime.settings.public_url or is_loopback(url.hostname)):
        return None
    default_port = ":443" if url.scheme == "https" else ":80"
    return f"{url.scheme}://{url.netloc.removesuffix(default_port)}".lower()
