"""The files that a worker's attempts leave, and their inputs. No whole file is held in memory."""

import asyncio
from contextlib import ExitStack
from typing import TypeVar

from pydantic import BaseModel, Field
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Conflict, Invalid, LeaseLost
from oncegate.domain.runs.files import Inputs, Offer
from oncegate.domain.runs.uploads import Upload
from oncegate.entrypoints.http import downloads
from oncegate.entrypoints.http.core.answers import answer, answer_value
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.device import workers
from oncegate.entrypoints.http.device.door import DEVICE
from oncegate.ports import worker_protocol as protocol
from oncegate.ports.worker_protocol import InputRequest, InputsRequest
from oncegate.usecases.workers import files

R = TypeVar("R")

BYTES = "application/octet-stream"
REFUSALS = LeaseLost, Conflict

routes = Routes()


class OfferQuery(BaseModel):
    execution_id: str
    attempt: int = Field(ge=1, lt=2**31)
    name: str
    size: int = Field(ge=0, le=2**53)


@routes.post(
    protocol.OFFER_PATH, DEVICE, messages=(Offer, None), answers={200: None}, refuses=REFUSALS
)
async def offer_file(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Ask whether a file would be taken, so that a refusal need not wait for its bytes."""
    runtime = context.runtime
    with runtime.enrolled_workers.transfer(caller.device_id):
        offer = await _message(context, caller, Offer)
        asked = runtime.store, runtime.uploads, caller, runtime.policy, offer
        await runtime.upload_threads.run_for(caller.tenant, files.check, *asked)
    return answer(None)


@routes.post(protocol.FILE_PATH, DEVICE, query=OfferQuery, answers={200: None}, refuses=REFUSALS)
async def upload_file(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Store a file of an attempt that the worker holds. A repeat changes nothing more."""
    permit(caller, Action.WORK_AS_WORKER)
    runtime, offer = context.runtime, Offer(**context.query(OfferQuery).model_dump())
    context.require_media_type(BYTES)
    with runtime.enrolled_workers.transfer(caller.device_id), files.lasting_failures_as_refusals():
        upload = await runtime.store.read_async(files.permit, caller, runtime.policy, offer)
        context.ids["execution"] = offer.execution_id
        with runtime.uploads.turn(upload):
            await _store(context, caller, offer, upload)
    return answer(None)


@routes.post(protocol.INPUTS_PATH, DEVICE, messages=(InputsRequest, Inputs), refuses=REFUSALS)
async def list_inputs(context: RequestContext, caller: DevicePrincipal) -> Response:
    """List the files that earlier steps left for an attempt that the worker holds."""
    runtime = context.runtime
    with runtime.enrolled_workers.transfer(caller.device_id), files.lasting_failures_as_refusals():
        asked = await _message(context, caller, InputsRequest)
        held = caller, asked.execution_id, asked.attempt
        return await runtime.upload_threads.run_for(
            caller.tenant, lambda: answer_value(runtime.store.read(files.list_inputs, *held))
        )


@routes.post(
    protocol.INPUT_PATH,
    DEVICE,
    messages=(InputRequest, None),
    answers={200: BYTES},
    refuses=REFUSALS,
)
async def read_input(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Download one of an attempt's inputs, from `offset` on."""
    runtime = context.runtime
    with ExitStack() as turn, files.lasting_failures_as_refusals():
        turn.enter_context(runtime.enrolled_workers.transfer(caller.device_id))
        asked = await _message(context, caller, InputRequest)
        wanted = asked.execution_id, asked.attempt, asked.file
        found = await runtime.store.read_async(files.find_input, caller, *wanted)
        if asked.offset > found.size:
            raise Invalid("The offset is past the end of the file.")
        return _InTurn(await downloads.send(context, found, asked.offset), turn.pop_all())


class _InTurn(Response):
    """An answer that counts as one of its worker's transfers until it has been read."""

    def __init__(self, response: Response, turn: ExitStack) -> None:
        self.status_code, self.raw_headers = response.status_code, response.raw_headers
        self._response, self._turn = response, turn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._response.raw_headers = self.raw_headers
        with self._turn:
            await self._response(scope, receive, send)


async def _message(context: RequestContext, caller: DevicePrincipal, kind: type[R]) -> R:
    return workers.decode(kind, await workers.read_body(context, caller, protocol.MAX_WATCH))


async def _store(
    context: RequestContext, caller: DevicePrincipal, offer: Offer, upload: Upload
) -> None:
    runtime, run = context.runtime, context.runtime.upload_threads.run_for
    seconds = workers.BODY_SECONDS + offer.size / protocol.SLOWEST_UPLOAD
    draft = await run(caller.tenant, runtime.uploads.begin, upload)
    try:
        async for chunk in context.stream(offer.size, seconds):
            await run(caller.tenant, runtime.uploads.write, draft, chunk)
        await run(caller.tenant, files.keep, runtime.store, runtime.blobs, caller, offer, draft)
    finally:
        await asyncio.shield(run(caller.tenant, draft.discard))
