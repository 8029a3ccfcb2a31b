"""The login of a buyer on a paired device."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.devices import ACCESS_LIFETIME
from oncegate.domain.errors import InvalidCredentials, OncegateError, RateLimited, TlsRequired
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin.refusals import without_keys
from oncegate.entrypoints.http.auth.login import admit_to_login
from oncegate.entrypoints.http.core.answers import answer, refusal
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.views.doors import AccessToken
from oncegate.usecases.people import logins

routes = Routes()


class LoginBody(Body):
    username: str
    password: str = Field(repr=False)
    device_id: str
    device_secret: str = Field(repr=False)
    app_version: str
    android_version: str | None = None


def _refuse(context: RequestContext, error: OncegateError) -> Response:
    return refusal(without_keys(error), offered_bearer=context.offers_bearer())


@routes.post(
    "/api/v1/auth/token",
    Door("open", admit_to_login, refuse=_refuse),
    body=LoginBody,
    answers={200: AccessToken},
    refuses=(TlsRequired, InvalidCredentials, RateLimited),
)
async def device_login(context: RequestContext, caller: None) -> Response:
    """Sign a buyer in on a paired device, for one hour. The first buyer binds the device."""
    runtime, body = context.runtime, await context.json(LoginBody)
    device = logins.DeviceLogin(
        body.device_id, Secret(body.device_secret), body.app_version, body.android_version
    )
    password = Secret(body.password)
    login = await logins.buyer(runtime.verifier, body.username, password, context.origin, device)
    context.ids |= {"user": login.username, "device": device.device_id}
    seconds = int(ACCESS_LIFETIME.total_seconds())
    return answer(
        AccessToken(
            access_token=login.secret.value, expires_in=seconds, expires_at=login.expires_at
        )
    )
