"""One's own sessions."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Page
from oncegate.entrypoints.views.account import Session
from oncegate.usecases.people import sessions

SESSIONS, OWN = API + "/me/sessions", api(Action.USE_OWN_ACCOUNT)

routes = Routes()


@routes.get(SESSIONS, OWN, query=PageQuery, answers={200: Page[Session]})
async def list_sessions(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List your own sessions, newest first."""
    runtime, paging = context.runtime, context.query(PageQuery).paging
    found = await runtime.store.read_async(sessions.page, caller, runtime.policy, paging)
    return answer(Page[Session].of(found.map(lambda each: Session.of(each, caller.session))))


@routes.post(SESSIONS + "/end-others", OWN, answers={200: None})
async def end_other_sessions(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End all of your sessions but this one."""
    await context.runtime.store.write_async(sessions.end_others, caller)
    return answer(None)


@routes.post(SESSIONS + "/{id}/end", OWN, answers={200: None})
async def end_session(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End one of your own sessions."""
    await context.runtime.store.write_async(sessions.end, caller, context.path("id"))
    return answer(None)
