"""Changing one's own password, and seeing and ending one's own sessions."""

from contextlib import suppress

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Invalid, InvalidCredentials, NotFound, RateLimited
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.console.frame import go_to, show
from oncegate.entrypoints.http.console.listing import ListQuery
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.people import logins, sessions

OWN = page(Action.USE_OWN_ACCOUNT)

routes = Routes()


@routes.get("/tasks/password", OWN)
async def show_password_form(context: RequestContext, caller: AdminPrincipal) -> Response:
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
