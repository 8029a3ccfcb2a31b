"""Seeing and ending one's own sessions."""

from contextlib import suppress

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import NotFound
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_to, show
from oncegate.entrypoints.http.console.listing import ListQuery
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.people import sessions

OWN = page(Action.USE_OWN_ACCOUNT)

routes = Routes()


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
