"""Where a pipeline exchanges its ID token for a service token."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.id_tokens import IdTokenRefused
from oncegate.domain.errors import InvalidToken, RateLimited, TlsRequired
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Door, Routes, over_tls
from oncegate.entrypoints.views.access import ExchangedToken

routes = Routes()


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
    except IdTokenRefused as refusal:
        context.ids |= refusal.facts
        raise
    context.ids["key"], context.tenant = given.trust.id, given.trust.tenant
    return answer(ExchangedToken(token=given.secret.value, expires_at=given.expires_at))
