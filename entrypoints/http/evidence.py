"""Evidence: in from a device, out to an admin. Neither way is a whole file held in memory."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import chain
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from oncegate.domain.errors import TooLarge
from oncegate.domain.evidence import MAX_SIZE, media_type
from oncegate.domain.principals import AdminPrincipal, DevicePrincipal
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.device_door import DEVICE
from oncegate.entrypoints.http.multipart import FilePart
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import Evidence
from oncegate.ports.blobs import Blobs, Draft
from oncegate.usecases import evidence

FRAMING = 64 * 1024
"""Room in a body for boundaries, part headers and small fields."""
UPLOAD_SECONDS = 15 * 60

routes = Routes()


@routes.post(
    "/api/v1/device/executions/{id}/evidence", DEVICE, answers={201: Evidence, 200: Evidence}
)
async def upload_evidence(call: Call, caller: DevicePrincipal) -> Response:
    """Attach a file of up to 25 MiB, sent as the multipart field `file`.

    A new file answers 201. The same bytes again answer 200 with the same id.
    """
    store, blobs = call.core.store, call.core.blobs
    execution = await store.peek(evidence.permit, caller, call.path("id"))
    call.ids |= {"job": execution.job_id, "execution": execution.id}
    call.require_media_type("multipart/form-data")
    draft = await asyncio.to_thread(blobs.draft)
    try:
        name = await _receive(call, draft)
        attached = await asyncio.to_thread(
            evidence.attach, store, blobs, caller, execution.id, draft, name
        )
    finally:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, draft.discard))
    return answer(Evidence.copy_of(attached.evidence), 200 if attached.replayed else 201)


@routes.get(API + "/evidence/{id}", api(), answers={200: "application/octet-stream"})
async def download_evidence(call: Call, caller: AdminPrincipal) -> Response:
    """Download a file of evidence. A PNG, JPEG, GIF or WebP image comes with its media type."""
    found = await call.core.store.peek(evidence.get, caller, call.path("id"))
    call.ids["execution"] = found.execution_id
    chunks = _chunks(call.core.blobs, found.sha256)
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


async def _receive(call: Call, draft: Draft) -> str:
    part = FilePart(call.headers(b"content-type")[0], partial(evidence.append, draft))
    try:
        async for chunk in call.stream(MAX_SIZE + FRAMING, UPLOAD_SECONDS):
            await asyncio.to_thread(part.feed, chunk)
    except TooLarge:
        raise TooLarge(evidence.TOO_LARGE) from None
    return part.finish()


def _chunks(blobs: Blobs, sha256: str) -> Iterator[bytes]:
    with blobs.open(sha256) as file:
        yield from iter(partial(file.read, 256 * 1024), b"")
