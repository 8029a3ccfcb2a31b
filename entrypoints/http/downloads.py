"""Sending output and evidence, at the service door and the admin door."""

import asyncio
import base64
from collections.abc import Callable
from itertools import chain
from typing import Literal, TypeVar
from urllib.parse import quote

from pydantic import Field
from starlette.responses import Response, StreamingResponse

from oncegate.domain.access.principals import AdminPrincipal, ServicePrincipal
from oncegate.domain.runs.evidence import Evidence, media_type
from oncegate.domain.runs.output import Excerpt
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import WaitQuery
from oncegate.entrypoints.http.core.long_poll import long_poll
from oncegate.entrypoints.views.doors import Output
from oncegate.ports import topics
from oncegate.ports.transaction import Tx
from oncegate.usecases.runs import evidence

C = TypeVar("C", ServicePrincipal, AdminPrincipal)


async def download(
    context: RequestContext, caller: AdminPrincipal | ServicePrincipal, evidence_id: str
) -> Response:
    found = await context.runtime.store.peek(evidence.get, caller, evidence_id)
    return await send(context, found)


async def send(context: RequestContext, found: Evidence, offset: int = 0) -> Response:
    context.ids["execution"] = found.execution_id
    chunks = evidence.chunks(context.runtime.blobs, found.sha256, offset)
    first = await asyncio.to_thread(next, chunks, b"")  # A missing file fails before the answer.
    # A job chose these bytes, and the admin's cookies go with this origin. So the type comes
    # from the bytes alone, and even a browser that showed the file would run none of it.
    headers = {
        "Content-Length": str(found.size - offset),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(found.file_name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return StreamingResponse(chain([first], chunks), 200, headers, media_type(first))


class OutputQuery(WaitQuery):
    offset: int = Field(0, ge=0, le=2**53)
    """The `offset` of the previous answer."""
    encoding: Literal["text", "base64"] = "text"
    """With `base64`, `text` holds the bytes exactly as they were printed."""


async def next_excerpt(
    context: RequestContext, caller: C, use_case: Callable[[Tx, C, str, int], Excerpt]
) -> Response:
    execution_id, query = context.path("id").lower(), context.query(OutputQuery)

    async def read() -> Excerpt:
        return await context.runtime.store.read_async(use_case, caller, execution_id, query.offset)

    async def look() -> Excerpt | None:
        excerpt = await read()
        return excerpt if excerpt.final or excerpt.text or not query.wait else None

    about = topics.execution(execution_id), topics.output(execution_id)
    excerpt = await long_poll(context, caller, query.wait, look, about=about) or await read()
    text = base64.b64encode(excerpt.data).decode() if query.encoding == "base64" else excerpt.text
    return answer(Output.copy_of(excerpt, text=text))
