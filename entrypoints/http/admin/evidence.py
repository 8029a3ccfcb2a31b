"""Downloading evidence. No whole file is held in memory."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import chain
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from oncegate.domain.authorization import Action
from oncegate.domain.evidence import media_type
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.ports.blobs import Blobs
from oncegate.usecases import evidence

routes = Routes()


@routes.get(
    API + "/evidence/{id}", api(Action.READ_EVIDENCE), answers={200: "application/octet-stream"}
)
async def download_evidence(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Download a file of evidence. A PNG, JPEG, GIF or WebP image comes with its media type."""
    found = await context.runtime.store.peek(evidence.get, caller, context.path("id"))
    context.ids["execution"] = found.execution_id
    chunks = _chunks(context.runtime.blobs, found.sha256)
    first = await asyncio.to_thread(next, chunks, b"")  # a missing file fails before the answer
    # A device chose these bytes, and the admin's cookies go with this origin. So the type comes
    # from the bytes alone, and even a browser that showed the file would run none of it.
    headers = {
        "Content-Length": str(found.size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(found.file_name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
    return StreamingResponse(chain([first], chunks), 200, headers, media_type(first))


def _chunks(blobs: Blobs, sha256: str) -> Iterator[bytes]:
    with blobs.open(sha256) as file:
        yield from iter(partial(file.read, 256 * 1024), b"")
