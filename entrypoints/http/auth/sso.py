"""The two routes of single sign-on: to the identity provider, and back."""

import secrets

from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.id_tokens import IdTokenRefused, IssuerUnavailable, LoggedRefusal
from oncegate.domain.errors import Misconfigured, NotFound, OncegateError
from oncegate.domain.messages import message
from oncegate.domain.people import sessions
from oncegate.domain.people.sso import NotConfirmed, ProviderUnavailable
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies, door, refusals
from oncegate.entrypoints.http.auth.login import admit_to_login, signed_in
from oncegate.entrypoints.http.console.pages import error_page
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.identities import NO_PUBLIC_URL
from oncegate.usecases.people import sso

COOKIE = "oncegate_sso"
CALLBACK = "/login/sso/callback"

routes = Routes()


def _refuse(context: RequestContext, error: OncegateError) -> Response:
    if isinstance(error, LoggedRefusal):
        context.ids |= error.facts
    if isinstance(error, IdTokenRefused):
        return error_page(context, NotConfirmed())
    if isinstance(error, IssuerUnavailable):
        return error_page(context, ProviderUnavailable())
    return error_page(context, refusals.without_keys(error))


_SSO = Door("open", admit_to_login, refuse=_refuse)


@routes.get("/login/sso", _SSO)
async def begin(context: RequestContext, caller: None) -> Response:
    target = sessions.safe_next(context.request.query_params.get("next", ""))
    url, ticket = await sso.begin(_party(context), target)
    response = RedirectResponse(url, 303)
    cookies.give(context, response, COOKIE, ticket.value)
    return response


@routes.get(CALLBACK, _SSO)
async def finish(context: RequestContext, caller: None) -> Response:
    query, tickets = context.request.query_params, cookies.values(context, COOKIE)
    callback = sso.Callback(
        ticket=Secret(tickets[0] if len(tickets) == 1 else ""),  # A second may be planted.
        state=Secret(query.get("state", "")),
        code=Secret(query.get("code", "")),
        issuer=query.get("iss"),
        origin=context.origin,
        session=cookies.session(context),
        user_agent=door.user_agent(context),
        error=query.get("error"),
    )
    response = signed_in(context, *await sso.finish(_party(context), callback))
    cookies.give(context, response, COOKIE, "")
    return response


def _party(context: RequestContext) -> sso.RelyingParty:
    runtime, settings = context.runtime, context.runtime.settings
    if settings.sso is None:
        raise NotFound(message("unknown_page", "There is no such page."))
    if settings.public_url is None:
        raise Misconfigured(NO_PUBLIC_URL)
    ports = runtime.store, runtime.keyring, runtime.issuers, runtime.throttle
    return sso.RelyingParty(
        settings.sso, f"{settings.public_url}{CALLBACK}", *ports, secrets.token_bytes
    )
