"""Getting a short-lived token: a buyer's on a paired device, and a pipeline's by ID token."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.devices import ACCESS_LIFETIME
from oncegate.domain.access.id_tokens import IdTokenRefused
from oncegate.domain.errors import (
    InvalidCredentials,
    InvalidToken,
    OncegateError,
    RateLimited,
    TlsRequired,
)
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin.refusals import without_keys
from oncegate.entrypoints.http.auth.login import admit_to_login
from oncegate.entrypoints.http.core.answers import answer, refusal
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Door, Routes, over_tls
from oncegate.entrypoints.views.access import ExchangedToken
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


JSON_LOGIN = Door("open", admit_to_login, refuse=_refuse)


@routes.post(
    "/api/v1/auth/token",
    JSON_LOGIN,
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


class ExchangeBody(Body):
    token: str = Field(repr=False)
    """An OpenID Connect ID token whose only audience is the gate's public URL."""
    tenant: str | None = None
    """With `trust`, it chooses among several trusts that the token matches."""
    trust: str | None = None


@routes.post(
    "/api/v1/auth/exchange",
    Door("open", over_tls),
    body=ExchangeBody,
    answers={200: ExchangedToken},
    refuses=(TlsRequired, InvalidToken, RateLimited),
)
async def exchange_id_token(context: RequestContext, caller: None) -> Response:
    """Exchange an ID token that matches a trust for a service token of 15 minutes."""
    from oncegate.usecases.access.token_exchange import ExchangeRequest, exchange

    runtime, body = context.runtime, await context.json(ExchangeBody)
    request = ExchangeRequest(Secret(body.token.strip()), context.origin, body.tenant, body.trust)
    ports = runtime.store, runtime.issuers, runtime.limiter, runtime.policy
    try:
        given = await exchange(*ports, runtime.settings.public_url, request)
    except IdTokenRefused as refused:
        context.ids |= refused.facts
        raise
    context.ids["key"], context.tenant = given.trust.id, given.trust.tenant
    return answer(ExchangedToken(token=given.secret.value, expires_at=given.expires_at))
