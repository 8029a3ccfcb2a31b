"""Uploading evidence. No whole file is held in memory."""

import asyncio
from functools import partial

from starlette.responses import Response

from oncegate.domain.errors import TooLarge
from oncegate.domain.evidence import MAX_SIZE
from oncegate.domain.principals import DevicePrincipal
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.device.door import DEVICE
from oncegate.entrypoints.http.device.multipart import FilePart
from oncegate.entrypoints.views import Evidence
from oncegate.ports.blobs import Draft
from oncegate.usecases import evidence

FRAMING = 64 * 1024
"""Room in a body for boundaries, part headers and small fields."""
UPLOAD_SECONDS = 15 * 60

routes = Routes()


@routes.post(
    "/api/v1/device/executions/{id}/evidence", DEVICE, answers={201: Evidence, 200: Evidence}
)
async def upload_evidence(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Attach a file of up to 25 MiB, sent as the multipart field `file`.

    A new file answers 201. The same bytes again answer 200 with the same id.
    """
    store, blobs = context.runtime.store, context.runtime.blobs
    execution = await store.peek(evidence.permit, caller, context.path("id"))
    context.ids |= {"job": execution.job_id, "execution": execution.id}
    context.require_media_type("multipart/form-data")
    draft = await asyncio.to_thread(blobs.draft)
    try:
        name = await _receive(context, draft)
        attached = await asyncio.to_thread(
            evidence.attach, store, blobs, caller, execution.id, draft, name
        )
    finally:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, draft.discard))
    return answer(Evidence.copy_of(attached.evidence), 200 if attached.replayed else 201)


async def _receive(context: RequestContext, draft: Draft) -> str:
    part = FilePart(context.headers(b"content-type")[0], partial(evidence.append, draft))
    try:
        async for chunk in context.stream(MAX_SIZE + FRAMING, UPLOAD_SECONDS):
            await asyncio.to_thread(part.feed, chunk)
    except TooLarge:
        raise TooLarge(evidence.TOO_LARGE) from None
    return part.finish()
