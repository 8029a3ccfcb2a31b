"""Changing one's own password."""

from starlette.responses import Response

from oncegate.domain.errors import Invalid, InvalidCredentials, RateLimited
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http import cookies
from oncegate.entrypoints.http.admin_door import form, page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.routes import Routes
from oncegate.usecases import logins

routes = Routes()


@routes.get("/tasks/password", page())
async def show_form(call: Call, caller: AdminPrincipal) -> Response:
    return show(call, caller, "password.html")


@routes.post("/tasks/password", page())
async def change(call: Call, caller: AdminPrincipal) -> Response:
    core, typed = call.core, await form(call)
    current, new, again = (Secret(typed.get(name, "")) for name in ("current", "new", "again"))
    try:
        if new != again:
            raise Invalid("The new password and its repetition differ.")
        attempt = await logins.attempt_change(core.throttle, caller)
        await core.hashing.run(
            logins.change_password, core.store, core.passwords, attempt, caller, current, new
        )
    except (Invalid, InvalidCredentials, RateLimited) as error:
        return show(call, caller, "password.html", error)
    return cookies.take_away(call, render(call, "password_changed.html"))
