"""The forms for signing in, with a password and then perhaps a code, and for signing out."""

import re
import secrets
from contextlib import suppress

from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import (
    InvalidCredentials,
    OncegateError,
    TlsRequired,
    Unauthenticated,
)
from oncegate.domain.people import sessions
from oncegate.domain.people.sso import PasswordsOff
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies, door, refusals
from oncegate.entrypoints.http.console.pages import error_page, render
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, Routes
from oncegate.usecases.people import logins

_TOKEN = re.compile(r"[A-Za-z0-9_-]{43}")
_NEXT, _TICKET = "oncegate.next", "oncegate.ticket"

routes = Routes()


async def admit_to_login(context: RequestContext) -> None:
    """Anyone may try, over TLS. The log gets the address, so that guessers can be found."""
    context.ids["address"] = context.origin.address
    context.require_tls()


def _form_again(context: RequestContext, error: OncegateError) -> Response:
    if isinstance(error, TlsRequired):  # A form would invite a password in the clear.
        return error_page(context, error)
    scope = context.request.scope
    ticket = None if isinstance(error, logins.ChallengeExpired) else scope.get(_TICKET)
    return _form(context, scope.get(_NEXT, ""), refusals.without_keys(error), ticket)


async def _admit_to_logout(context: RequestContext) -> AdminPrincipal:
    caller = await door.admit_admin(context, limited=False, before_enrolment=True)
    await door.require_own_form(context, cookies.session(context))
    return caller


def _refuse_logout(context: RequestContext, error: OncegateError) -> Response:
    if isinstance(error, Unauthenticated) and not door.carries_bearer(context):
        return refusals.to_login(context, sessions.HOME)  # They are signed out already.
    return error_page(context, refusals.without_keys(error))


_LOGIN = Door("open", admit_to_login, refuse=_form_again)


@routes.get("/login", _LOGIN)
async def show_form(context: RequestContext, caller: None) -> Response:
    """A person who is signed in goes straight on. A script gets the form, for its CSRF token."""
    target = context.request.query_params.get("next", "")
    if refusals.navigates(context):
        with suppress(Unauthenticated):
            await door.admit_admin(context, limited=False, before_enrolment=True)
            return RedirectResponse(context.root + sessions.safe_next(target), 303)
    return _form(context, target)


@routes.post("/login", _LOGIN)
async def login(context: RequestContext, caller: None) -> Response:
    """A browser sends the password and then the code. A script may send both at once."""
    if door.carries_bearer(context):
        raise InvalidCredentials
    if not context.runtime.policy.passwords:
        raise PasswordsOff
    verifier, scope = context.runtime.verifier, context.request.scope
    form = await door.form(context)
    target = scope[_NEXT] = sessions.safe_next(form.get("next", ""))
    await door.require_own_form(context, None)
    browser = context.origin, cookies.session(context), door.user_agent(context)
    ticket = Secret(form.get("ticket", ""))
    if not ticket.value:
        name, password = form.get("username", ""), Secret(form.get("password", ""))
        outcome = await logins.admin(verifier, name, password, *browser)
        if isinstance(outcome, logins.Login):
            return signed_in(context, outcome, target)
        context.ids["user"], ticket = outcome.username, outcome.ticket
    scope[_TICKET] = ticket
    if not (code := form.get("code")):
        return _form(context, target, ticket=ticket)
    opened = await logins.answer_challenge(verifier, ticket, Secret(code), *browser)
    return signed_in(context, opened, target)


def signed_in(context: RequestContext, opened: logins.Login, target: str) -> Response:
    """Give the browser its new session, and send it to *target* if that is in the console."""
    context.ids["user"] = opened.username
    response = RedirectResponse(context.root + sessions.safe_next(target), 303)
    return cookies.give_session(context, response, opened.secret)


@routes.get("/logout", door.page(Action.USE_OWN_ACCOUNT, before_enrolment=True))
async def offer_logout(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Ask for confirmation, because any site can make a browser send a GET."""
    return render(context, "logout.html", admin=caller, csrf_token=door.csrf_token(context))


@routes.post("/logout", Door("admin", _admit_to_logout, refuse=_refuse_logout))
async def logout(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(logins.logout, caller)
    return cookies.take_away(context, RedirectResponse(f"{context.root}/login", 303))


def _form(
    context: RequestContext,
    target: str,
    error: OncegateError | None = None,
    ticket: Secret | None = None,
) -> Response:
    """The form for the password or, with a *ticket*, the one for the code."""
    # The token that the browser already has is kept, so that forms in its other tabs still work.
    kept = filter(_TOKEN.fullmatch, cookies.values(context, cookies.CSRF))
    token = door.csrf_token(context) or next(kept, secrets.token_urlsafe(32))
    response = render(
        context,
        "login.html" if ticket is None else "login_code.html",
        error,
        csrf_token=token,
        next=sessions.safe_next(target),
        ticket=ticket,
        sso=context.runtime.settings.sso is not None,
        passwords=context.runtime.policy.passwords,
        interrupted=target.endswith(refusals.NOTHING_DONE),
    )
    cookies.give(context, response, cookies.CSRF, token)
    return response
