"""A device's work: claiming an execution, keeping its lease and reporting its result."""

from typing import Any, Literal

from starlette.responses import Response

from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.runs import executions
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body, WaitQuery, required_key
from oncegate.entrypoints.http.core.long_poll import Missed, long_poll
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.http.device.door import DEVICE
from oncegate.entrypoints.views import Execution
from oncegate.entrypoints.views.doors import Claim, DeviceIdentity
from oncegate.ports import topics
from oncegate.usecases.workers import device_claims

API = "/api/v1/device"

routes = Routes()


class HeartbeatBody(Body):
    attempt: int


class ResultBody(HeartbeatBody):
    status: Literal["SUCCESS", "FAILED", "CANCELLED"]
    output: str | None = None
    result: dict[str, Any] | None = None
    """A JSON object for the caller and for later steps."""


@routes.get(API + "/me", DEVICE, answers={200: DeviceIdentity})
async def show_device(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Say which device this is, and who is signed in on it."""
    return answer(DeviceIdentity.copy_of(caller))


@routes.post(
    API + "/claims", DEVICE, query=WaitQuery, key="required", answers={200: Claim, 204: None}
)
async def claim(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Claim the oldest waiting execution of a granted device job. With `wait`, wait for one.

    204 means that there is none, and uses up no key. A repeat answers with the same attempt.
    """
    runtime, key = context.runtime, required_key(context)
    is_first_look = True

    async def look() -> executions.Execution | Missed | None:
        nonlocal is_first_look
        # The first check stays on the event loop, because in an idle fleet it finds nothing.
        roughly, is_first_look = is_first_look, False
        if roughly and not await runtime.store.peek(
            device_claims.worth_claiming, caller, key, roughly
        ):
            return None
        if not await runtime.store.read_async(device_claims.worth_claiming, caller, key):
            return None
        # Claim nothing for a disconnected device, or the execution would wait a whole lease.
        if await context.request.is_disconnected():
            return Missed.WORK
        claimed = await runtime.store.write_async(device_claims.claim, caller, runtime.policy, key)
        return claimed or Missed.WORK

    work = [topics.device_job(caller.tenant, job) for job in caller.grant.jobs]
    work += [topics.device_group(caller.tenant, group) for group in caller.grant.groups]
    held = await long_poll(context, caller, context.query(WaitQuery).wait, look, work=work)
    if held is None:
        return Response(status_code=204)
    context.ids |= {"job": held.job_id, "execution": held.id}
    return answer(Claim.of(held))


@routes.post(API + "/executions/{id}/heartbeat", DEVICE, body=HeartbeatBody, answers={200: Claim})
async def heartbeat(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Extend the lease of an attempt, and learn whether it was cancelled."""
    runtime, body = context.runtime, await context.json(HeartbeatBody)
    held = await runtime.store.write_async(
        device_claims.heartbeat, caller, runtime.policy, context.path("id"), body.attempt
    )
    context.ids |= {"job": held.job_id, "execution": held.id}
    return answer(Claim.of(held))


@routes.post(API + "/executions/{id}/result", DEVICE, body=ResultBody, answers={200: Execution})
async def report_result(context: RequestContext, caller: DevicePrincipal) -> Response:
    """Report how an attempt ended. It is safe to repeat."""
    body = await context.json(ResultBody)
    status, output = executions.Status(body.status), body.output or ""
    runtime, write = context.runtime, context.runtime.store.write_async
    told = caller, runtime.policy, context.path("id"), body.attempt, status, output, body.result
    try:
        execution = await write(device_claims.report, *told)
    except device_claims.Unmasked as unmasked:
        masked = await runtime.upload_threads.run_for(caller.device_id, unmasked.mask)
        execution = await write(device_claims.report, *told, masked)
    context.ids |= {"job": execution.job_id, "execution": execution.id}
    return answer(Execution.of(execution))
