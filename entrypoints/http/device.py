"""The routes of the device door, but for evidence, and the login of a paired device."""

from typing import Literal

from pydantic import Field
from starlette.responses import Response

from oncegate.domain import executions
from oncegate.domain.devices import ACCESS_LIFETIME
from oncegate.domain.idempotency import key_digest
from oncegate.domain.principals import DevicePrincipal
from oncegate.domain.secret import Secret
from oncegate.domain.users import Role
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.device_door import DEVICE
from oncegate.entrypoints.http.doors import over_tls
from oncegate.entrypoints.http.holding import hold
from oncegate.entrypoints.http.inputs import Body, WaitQuery, idempotency_key
from oncegate.entrypoints.http.routes import Door, Routes
from oncegate.entrypoints.views import Execution
from oncegate.entrypoints.views.doors import AccessToken, Claim, DeviceIdentity
from oncegate.usecases import claims, logins

API = "/api/v1/device"
PAUSE = 0.25
"""Between the looks of one held claim. A whole fleet waits at once, and every commit wakes it."""

routes = Routes()


class LoginBody(Body):
    username: str
    password: str = Field(repr=False)
    device_id: str
    device_secret: str = Field(repr=False)
    app_version: str
    android_version: str | None = None


class HeartbeatBody(Body):
    attempt: int


class ResultBody(HeartbeatBody):
    status: Literal["SUCCESS", "FAILED", "CANCELLED"]
    output: str | None = None


@routes.post(
    "/api/v1/auth/token", Door("open", over_tls), body=LoginBody, answers={200: AccessToken}
)
async def device_login(call: Call, caller: None) -> Response:
    """Sign a buyer in on a paired device, for one hour. The first buyer binds the device."""
    core, body = call.core, await call.json(LoginBody)
    handset = logins.Handset(
        body.device_id, Secret(body.device_secret), body.app_version, body.android_version
    )
    attempt = await logins.attempt(core.throttle, Role.BUYER, body.username, call.origin)
    login = await core.hashing.run(
        logins.buyer, core.store, core.passwords, attempt, Secret(body.password), handset
    )
    call.ids |= {"user": login.username, "device": handset.device_id}
    seconds = int(ACCESS_LIFETIME.total_seconds())
    return answer(
        AccessToken(
            access_token=login.secret.value, expires_in=seconds, expires_at=login.expires_at
        )
    )


@routes.get(API + "/me", DEVICE, answers={200: DeviceIdentity})
async def show_device(call: Call, caller: DevicePrincipal) -> Response:
    """Say which device this is, and who is signed in on it."""
    return answer(DeviceIdentity.copy_of(caller))


@routes.post(
    API + "/claims", DEVICE, query=WaitQuery, key="required", answers={200: Claim, 204: None}
)
async def claim(call: Call, caller: DevicePrincipal) -> Response:
    """Claim the oldest waiting execution of a granted device job. With `wait`, wait for one.

    204 means that there is none, and uses up no key. A repeat answers with the same attempt.
    """
    core, key = call.core, key_digest(idempotency_key(call))

    async def look() -> executions.Execution | None:
        if not await core.store.read_async(claims.worth_claiming, caller, key):
            return None
        # What a caller that has gone claimed would lie undone for a whole lease.
        if await call.request.is_disconnected():
            return None
        return await core.store.write_async(claims.claim, caller, core.policy, key)

    held = await hold(call, call.query(WaitQuery).wait, look, bool, PAUSE)
    if held is None:
        return Response(status_code=204)
    call.ids |= {"job": held.job_id, "execution": held.id}
    return answer(Claim.of(held))


@routes.post(API + "/executions/{id}/heartbeat", DEVICE, body=HeartbeatBody, answers={200: Claim})
async def heartbeat(call: Call, caller: DevicePrincipal) -> Response:
    """Extend the lease of an attempt, and learn whether it was cancelled."""
    core, body = call.core, await call.json(HeartbeatBody)
    held = await core.store.write_async(
        claims.heartbeat, caller, core.policy, call.path("id"), body.attempt
    )
    call.ids |= {"job": held.job_id, "execution": held.id}
    return answer(Claim.of(held))


@routes.post(API + "/executions/{id}/result", DEVICE, body=ResultBody, answers={200: Execution})
async def report_result(call: Call, caller: DevicePrincipal) -> Response:
    """Report how an attempt ended. It is safe to repeat."""
    body = await call.json(ResultBody)
    status, output = executions.Status(body.status), body.output or ""
    execution = await call.core.store.write_async(
        claims.report, caller, call.path("id"), body.attempt, status, output
    )
    call.ids |= {"job": execution.job_id, "execution": execution.id}
    return answer(Execution.of(execution))
