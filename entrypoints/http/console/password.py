"""Changing one's own password."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Invalid, InvalidCredentials, RateLimited
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.people import logins

routes = Routes()


@routes.get("/tasks/password", page(Action.USE_OWN_ACCOUNT))
async def show_form(context: RequestContext, caller: AdminPrincipal) -> Response:
    return show(context, caller, "password.html")


@routes.post("/tasks/password", page(Action.USE_OWN_ACCOUNT))
async def change(context: RequestContext, caller: AdminPrincipal) -> Response:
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
