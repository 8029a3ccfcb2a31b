"""One's own account: password, sessions and second factor."""

from contextlib import suppress

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import (
    Conflict,
    Invalid,
    InvalidCredentials,
    NotFound,
    OncegateError,
    RateLimited,
)
from oncegate.domain.messages import message
from oncegate.domain.people.users import is_from_sso
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.door import form, page, user_agent
from oncegate.entrypoints.http.console.frame import Fields, go_to, show
from oncegate.entrypoints.http.console.listing import ListQuery
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.people import logins, second_factors, sessions
from oncegate.usecases.people.second_factors import Enrolment

OWN = page(Action.USE_OWN_ACCOUNT)

ENROLMENT_COOKIE = "oncegate_enrolment"
"""It holds the enrolment's ticket, which is encrypted and bound to the session."""

routes = Routes()

FACTOR, BEFORE_ENROLMENT = (
    "/tasks/second-factor",
    page(Action.USE_OWN_ACCOUNT, before_enrolment=True),
)


@routes.get("/tasks/password", OWN)
async def show_password_form(context: RequestContext, caller: AdminPrincipal) -> Response:
    if is_from_sso(caller.username):
        return go_to(context, "sessions")
    return show(context, caller, "password.html")


@routes.post("/tasks/password", OWN)
async def change_password(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, typed = context.runtime, await form(context)
    current, new, again = (Secret(typed.get(name, "")) for name in ("current", "new", "again"))
    try:
        if new != again:
            raise Invalid(
                message("passwords_differ", "The new password and its repetition differ.")
            )
        await logins.change_password(runtime.verifier, caller, current, new)
    except (Invalid, InvalidCredentials, RateLimited) as error:
        return show(context, caller, "password.html", error)
    return cookies.take_away(context, render(context, "password_changed.html"))


@routes.get("/tasks/sessions", OWN)
async def list_sessions(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, paging = context.runtime, context.query(ListQuery).paging
    found = await runtime.store.read_async(sessions.page, caller, runtime.policy, paging)
    return show(context, caller, "sessions.html", found=found)


@routes.post("/tasks/sessions/end-others", OWN)
async def end_others(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(sessions.end_others, caller)
    return go_to(context, "sessions", done="ended-others")


@routes.post("/tasks/sessions/{id}/end", OWN)
async def end(context: RequestContext, caller: AdminPrincipal) -> Response:
    with suppress(NotFound):  # It has ended since the list was shown.
        await context.runtime.store.write_async(sessions.end, caller, context.path("id"))
    return go_to(context, "sessions", done="ended")


@routes.get(FACTOR, BEFORE_ENROLMENT)
async def show_status(context: RequestContext, caller: AdminPrincipal) -> Response:
    """With `step=app`, show the key that is being set up, so that a reload does not void it."""
    if context.request.query_params.get("step") != "app":
        return await _show_status(context, caller)
    for ticket in cookies.values(context, ENROLMENT_COOKIE):
        try:
            return _show_enrolment(context, caller, await _resume(context, caller, ticket))
        except Conflict as error:
            return await _show_status(context, caller, error)
    return await _show_status(context, caller, after_enrolment=True)


@routes.post(FACTOR, BEFORE_ENROLMENT)
async def change_second_factor(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Take the form of every step, so that the browser's address is always that of a page."""
    fields = await form(context)
    step = _confirm if "ticket" in fields else _remove if "remove" in fields else _begin
    try:
        return await step(context, caller, fields)
    except (InvalidCredentials, RateLimited, Conflict) as error:
        return await _show_status(context, caller, error)


async def _begin(context: RequestContext, caller: AdminPrincipal, fields: Fields) -> Response:
    begun = await second_factors.begin(context.runtime.verifier, caller, *_proof(fields))
    target = context.request.query_params.get("next")
    response = go_to(context, "second-factor", step="app", next=target)
    cookies.give(context, response, ENROLMENT_COOKIE, begun.ticket.value)
    return response


async def _resume(context: RequestContext, caller: AdminPrincipal, ticket: str) -> Enrolment:
    verifier = context.runtime.verifier
    return await verifier.store.read_async(
        second_factors.resume, caller, verifier.keyring, verifier.totp, Secret(ticket)
    )


async def _confirm(context: RequestContext, caller: AdminPrincipal, fields: Fields) -> Response:
    verifier, code = context.runtime.verifier, Secret(fields.get("code", ""))
    store, totp = verifier.store, verifier.totp
    begun = await _resume(context, caller, fields["ticket"])
    try:
        enrolled = await store.write_async(
            second_factors.confirm, caller, totp, begun, code, user_agent(context)
        )
    except InvalidCredentials as error:
        return _show_enrolment(context, caller, begun, error)
    response = render(context, "recovery_codes.html", codes=enrolled.recovery_codes)
    cookies.give(context, response, ENROLMENT_COOKIE, "")
    return cookies.give_session(context, response, enrolled.login.secret)


async def _remove(context: RequestContext, caller: AdminPrincipal, fields: Fields) -> Response:
    runtime, (password, code) = context.runtime, _proof(fields)
    login = await second_factors.remove(
        runtime.verifier, caller, runtime.policy, password, code, user_agent(context)
    )
    response = go_to(context, "second-factor", done="removed")
    return cookies.give_session(context, response, login.secret)


def _proof(fields: Fields) -> tuple[Secret, Secret]:
    return Secret(fields.get("password", "")), Secret(fields.get("code", ""))


async def _show_status(
    context: RequestContext,
    caller: AdminPrincipal,
    error: OncegateError | None = None,
    *,
    after_enrolment: bool = False,
) -> Response:
    status = await context.runtime.store.peek(second_factors.status, caller)
    required = context.runtime.policy.require_second_factor
    values: dict[str, object] = {"status": status, "required": required}
    if after_enrolment and status.factor:  # The recovery codes were reloaded, or left by Back.
        values["done"] = "enrolled"
    return show(context, caller, "second_factor.html", error, **values)


def _show_enrolment(
    context: RequestContext,
    caller: AdminPrincipal,
    enrolment: Enrolment,
    error: OncegateError | None = None,
) -> Response:
    import segno  # It is loaded late, because few requests need it.

    code = segno.make_qr(enrolment.uri.value, error="m")
    image = code.svg_inline(scale=4, light="#fff", svgclass="qr", omitsize=True)
    return show(context, caller, "enrolment.html", error, enrolment=enrolment, qr_code=image)
