"""The login form, and logout."""

import re
import secrets

from starlette.responses import RedirectResponse, Response

from oncegate.domain import sessions
from oncegate.domain.authorization import Action
from oncegate.domain.errors import InvalidCredentials, OncegateError, TlsRequired
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies, door
from oncegate.entrypoints.http.console.pages import error_page, login_page
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.doors import over_tls
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.usecases import logins

_TOKEN = re.compile(r"[A-Za-z0-9_-]{43}")
_NEXT = "oncegate.next"

routes = Routes()


def _form_again(context: RequestContext, error: OncegateError) -> Response:
    if isinstance(error, TlsRequired):  # a form would invite a password in the clear
        return error_page(context, error)
    return _form(context, context.request.scope.get(_NEXT, ""), error)


_LOGIN = Door("open", over_tls, refuse=_form_again)


@routes.get("/login", _LOGIN)
async def show_form(context: RequestContext, caller: None) -> Response:
    return _form(context, context.request.query_params.get("next", ""))


@routes.post("/login", _LOGIN)
async def login(context: RequestContext, caller: None) -> Response:
    if door.carries_bearer(context):
        raise InvalidCredentials
    runtime, form = context.runtime, await door.form(context)
    target = context.request.scope[_NEXT] = sessions.safe_next(form.get("next", ""))
    door.require_csrf(context, form.getlist("csrf_token"), None)
    name, password = form.get("username", ""), Secret(form.get("password", ""))
    opened = await logins.admin(
        runtime.verifier, name, password, context.origin, cookies.session(context)
    )
    return signed_in(context, opened, target)


def signed_in(context: RequestContext, opened: logins.Login, target: str) -> Response:
    """Give the browser its new session, and send it to *target* if that is in the console."""
    context.ids["user"] = opened.username
    response = RedirectResponse(context.root + sessions.safe_next(target), 303)
    cookies.give(context, response, cookies.SESSION, opened.secret.value)
    cookies.give(context, response, cookies.CSRF, sessions.csrf_token(opened.secret))
    return response


@routes.post("/logout", door.page(Action.USE_OWN_ACCOUNT))
async def logout(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(logins.logout, caller)
    return cookies.take_away(context, RedirectResponse(f"{context.root}/login", 303))


def _form(context: RequestContext, target: str, error: OncegateError | None = None) -> Response:
    # The token that the browser already has is kept, so that forms in its other tabs still work.
    kept = filter(_TOKEN.fullmatch, cookies.values(context, cookies.CSRF))
    token = door.csrf_token(context) or next(kept, secrets.token_urlsafe(32))
    response = login_page(context, csrf_token=token, next=sessions.safe_next(target), error=error)
    cookies.give(context, response, cookies.CSRF, token)
    return response
