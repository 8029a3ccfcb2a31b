"""The login form, and logout."""

import re
import secrets

from starlette.responses import RedirectResponse, Response

from oncegate.domain import sessions
from oncegate.domain.errors import InvalidCredentials, OncegateError, TlsRequired
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.secret import Secret
from oncegate.domain.users import Role
from oncegate.entrypoints.http import admin_door, cookies
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console.pages import error_page, login_page
from oncegate.entrypoints.http.doors import over_tls
from oncegate.entrypoints.http.routes import Door, Routes
from oncegate.usecases import logins

_TOKEN = re.compile(r"[A-Za-z0-9_-]{43}")
_NEXT = "oncegate.next"

routes = Routes()


def _form_again(call: Call, error: OncegateError) -> Response:
    if isinstance(error, TlsRequired):  # a form would invite a password in the clear
        return error_page(call, error)
    return _form(call, call.request.scope.get(_NEXT, ""), error)


_LOGIN = Door("open", over_tls, refuse=_form_again)


@routes.get("/login", _LOGIN)
async def show_form(call: Call, caller: None) -> Response:
    return _form(call, call.request.query_params.get("next", ""))


@routes.post("/login", _LOGIN)
async def login(call: Call, caller: None) -> Response:
    if admin_door.carries_bearer(call):
        raise InvalidCredentials
    core, form = call.core, await admin_door.form(call)
    target = call.request.scope[_NEXT] = sessions.safe_next(form.get("next", ""))
    admin_door.require_csrf(call, form.getlist("csrf_token"), None)
    name, password = form.get("username", ""), Secret(form.get("password", ""))
    attempt = await logins.attempt(core.throttle, Role.ADMIN, name, call.origin)
    opened = await core.hashing.run(
        logins.admin, core.store, core.passwords, attempt, password, cookies.session(call)
    )
    call.ids["user"] = opened.username
    response = RedirectResponse(call.root + target, 303)
    cookies.give(call, response, cookies.SESSION, opened.secret.value)
    cookies.give(call, response, cookies.CSRF, sessions.csrf_token(opened.secret))
    return response


@routes.post("/logout", admin_door.page())
async def logout(call: Call, caller: AdminPrincipal) -> Response:
    await call.core.store.write_async(logins.logout, caller)
    return cookies.take_away(call, RedirectResponse(f"{call.root}/login", 303))


def _form(call: Call, target: str, error: OncegateError | None = None) -> Response:
    # The token that the browser already has is kept, so that forms in its other tabs still work.
    kept = filter(_TOKEN.fullmatch, cookies.values(call, cookies.CSRF))
    token = admin_door.csrf_token(call) or next(kept, secrets.token_urlsafe(32))
    response = login_page(call, csrf_token=token, next=sessions.safe_next(target), error=error)
    cookies.give(call, response, cookies.CSRF, token)
    return response
