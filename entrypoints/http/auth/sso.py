"""The two routes of single sign-on: to the identity provider, and back."""

import secrets
from urllib.parse import urlencode, urlsplit

from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.id_tokens import IdTokenRefused, IssuerUnavailable, LoggedRefusal
from oncegate.domain.errors import Misconfigured, NotFound, OncegateError
from oncegate.domain.messages import message
from oncegate.domain.people import sessions
from oncegate.domain.people.sso import ATTEMPT_LIFETIME, NotConfirmed, ProviderUnavailable
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies, door, refusals
from oncegate.entrypoints.http.auth.login import admit_to_login, signed_in
from oncegate.entrypoints.http.console.pages import error_page
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.entrypoints.identities import NO_PUBLIC_URL
from oncegate.usecases.people import sso

COOKIES = "oncegate_sso", "oncegate_sso_2", "oncegate_sso_3"
"""The tickets of a browser's latest sign-ins, newest first, so that each tab can finish its own."""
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
    party = _party(context)
    if _is_under_another_name(context, party):
        query = urlencode({"next": target, "moved": 1})
        return RedirectResponse(f"{context.public_url}/login/sso?{query}", 303)
    url, ticket = await sso.begin(party, target)
    response = RedirectResponse(url, 303)
    for name, each in zip(COOKIES, [ticket, *_tickets(context)], strict=False):
        cookies.give(context, response, name, each.value, ATTEMPT_LIFETIME)
    return response


def _is_under_another_name(context: RequestContext, party: sso.RelyingParty) -> bool:
    """The provider sends the browser back to `public_url`, so the cookie must be set there.

    A browser is moved only once, because a proxy may replace the Host header.
    """
    if not refusals.navigates(context) or "moved" in context.request.query_params:
        return False
    return context.request.url.hostname != urlsplit(party.redirect_uri).hostname


def _tickets(context: RequestContext) -> list[Secret]:
    """A cookie that comes twice is ignored, because either value may have been planted."""
    sent = (cookies.values(context, name) for name in COOKIES)
    return [Secret(values[0]) for values in sent if len(values) == 1]


@routes.get(CALLBACK, _SSO)
async def finish(context: RequestContext, caller: None) -> Response:
    query = context.request.query_params
    callback = sso.Callback(
        tickets=_tickets(context),
        state=Secret(query.get("state", "")),
        code=Secret(query.get("code", "")),
        issuer=query.get("iss"),
        origin=context.origin,
        session=cookies.session(context),
        user_agent=door.user_agent(context),
        error=query.get("error"),
    )
    return signed_in(context, *await sso.finish(_party(context), callback))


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
