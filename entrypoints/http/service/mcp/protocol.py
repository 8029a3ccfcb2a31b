"""The protocol itself, which the official SDK speaks. Only this module imports it.

Each request gets a server and a session manager of its own. Nothing is then shared between tokens,
and nothing depends on whether the host runs the gate's lifespan.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope

from oncegate.domain import errors
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.service.mcp.schemas import Json
from oncegate.entrypoints.http.service.mcp.tools import Tools

_VERSION = version("oncegate")
_FOR_THE_MODEL = errors.Invalid, errors.Forbidden, errors.NotFound, errors.Conflict
"""The refusals that a model can act on. They are returned as tool results, which it can read."""


async def exchange(context: RequestContext, caller: ServicePrincipal, body: bytes) -> Response:
    handlers = _Handlers(Tools(context, caller))
    server: Server[Any] = Server(
        "oncegate",
        version=_VERSION,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        # No tool takes arguments in headers. Without this, each call would list every tool first.
        get_tool_input_schema=lambda name: None,
    )
    manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with manager.run():
        response = await _response_of(manager.handle_request, context.request.scope, body)
    if handlers.failure is not None:
        raise handlers.failure
    return response


class _Handlers:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self.failure: Exception | None = None
        """What the route is to refuse the request with, such as a token revoked during a wait."""

    async def list_tools(
        self, _: object, asked: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        with self._keeping_failures():
            try:
                tools, cursor = await self._tools.page(asked.cursor if asked else None)
            except errors.Invalid as error:
                raise MCPError(types.INVALID_PARAMS, error.detail) from None
            listed = [types.Tool.model_validate(tool) for tool in tools]
            return types.ListToolsResult(tools=listed, next_cursor=cursor)

    async def call_tool(
        self, _: object, asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        with self._keeping_failures():
            try:
                return _result(await self._tools.call(asked.name, asked.arguments or {}))
            except errors.JobNotFound:
                raise MCPError(types.INVALID_PARAMS, "There is no such tool.") from None
            except _FOR_THE_MODEL as error:
                return _result({"error": error.code, "detail": error.detail}, is_error=True)

    @contextmanager
    def _keeping_failures(self) -> Iterator[None]:
        """Keep an exception for the route. The SDK would log its text, and answer 200."""
        try:
            yield
        except MCPError:
            raise
        except Exception as error:
            self.failure = error
            raise MCPError(types.INTERNAL_ERROR, "The request failed.") from None


def _result(data: Json, *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=data, is_error=is_error)


async def _response_of(app: ASGIApp, scope: Scope, body: bytes) -> Response:
    """Run *app* on a body that has been read already, and collect what it sends."""
    incoming = asyncio.Queue[Message]()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, incoming.get, send)
    start, *parts = sent
    response = Response(b"".join(part.get("body", b"") for part in parts), start["status"])
    response.raw_headers = list(start["headers"])
    return response
