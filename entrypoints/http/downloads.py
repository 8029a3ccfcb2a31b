"""Sending a file of evidence. No whole file is held in memory."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import chain
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from oncegate.domain.access.principals import AdminPrincipal, ServicePrincipal
from oncegate.domain.runs.evidence import media_type
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.ports.blobs import Blobs
from oncegate.usecases.runs import evidence


async def download(
    context: RequestContext, caller: AdminPrincipal | ServicePrincipal, evidence_id: str
) -> Response:
    found = await context.runtime.store.peek(evidence.get, caller, evidence_id)
    context.ids["execution"] = found.execution_id
    chunks = _chunks(context.runtime.blobs, found.sha256)
    first = await asyncio.to_thread(next, chunks, b"")  # A missing file fails before the answer.
    # A device chose these bytes, and the admin's cookies go with this origin. So the type comes
    # from the bytes alone, and even a browser that showed the file would run none of it.
    headers = {
        "Content-Length": str(found.size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(found.file_name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return StreamingResponse(chain([first], chunks), 200, headers, media_type(first))


def _chunks(blobs: Blobs, sha256: str) -> Iterator[bytes]:
    with blobs.open(sha256) as file:
        yield from iter(partial(file.read, 256 * 1024), b"")
