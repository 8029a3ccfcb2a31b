"""Uploading evidence. No whole file is held in memory."""

import asyncio
from functools import partial

from starlette.responses import Response

from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import TooLarge
from oncegate.domain.runs.evidence import MAX_SIZE
from oncegate.domain.runs.uploads import Upload
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.device.door import DEVICE
from oncegate.entrypoints.http.device.multipart import FilePart
from oncegate.entrypoints.views import Evidence
from oncegate.ports.blobs import Draft
from oncegate.usecases.runs import evidence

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
    runtime = context.runtime
    execution = await runtime.store.peek(evidence.permit, caller, context.path("id"))
    context.ids |= {"job": execution.job_id, "execution": execution.id}
    context.require_media_type("multipart/form-data")
    upload = Upload(caller.tenant, caller.device_id, _announced_size(context))
    with runtime.uploads.turn(upload):
        attached = await _store(context, caller, execution.id, upload)
    return answer(Evidence.copy_of(attached.evidence), 200 if attached.replayed else 201)


def _announced_size(context: RequestContext) -> int:
    lengths = [float(each) for each in context.headers(b"content-length") if each.isdecimal()]
    if (size := max(lengths, default=MAX_SIZE)) > MAX_SIZE + FRAMING:
        raise TooLarge(evidence.TOO_LARGE)
    return int(size)


async def _store(
    context: RequestContext, caller: DevicePrincipal, execution_id: str, upload: Upload
) -> evidence.Attached:
    runtime, threads = context.runtime, context.runtime.upload_threads
    draft = await threads.run_for(caller.tenant, runtime.uploads.begin, upload)
    try:
        name = await _receive(context, caller, draft)
        attach = partial(evidence.attach, runtime.store, runtime.blobs, caller, execution_id)
        return await threads.run_for(caller.tenant, attach, draft, name)
    finally:
        await asyncio.shield(threads.run_for(caller.tenant, draft.discard))


async def _receive(context: RequestContext, caller: DevicePrincipal, draft: Draft) -> str:
    runtime = context.runtime
    part = FilePart(context.headers(b"content-type")[0], partial(runtime.uploads.append, draft))
    try:
        async for chunk in context.stream(MAX_SIZE + FRAMING, UPLOAD_SECONDS):
            await runtime.upload_threads.run_for(caller.tenant, part.feed, chunk)
    except TooLarge:
        raise TooLarge(evidence.TOO_LARGE) from None
    return part.finish()
