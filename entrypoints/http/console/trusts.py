"""The list of trusts, and revoking one."""

from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import ListQuery, go_to, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases import trusts

routes = Routes()


@routes.get("/tasks/trusts", page(Action.READ_TOKENS))
async def list_trusts(context: RequestContext, caller: AdminPrincipal) -> Response:
    paging = context.query(ListQuery).paging
    found = await context.runtime.store.read_async(trusts.page, caller, paging)
    return show(context, caller, "trusts.html", found=found)


@routes.post("/tasks/trusts/{id}/revoke", page(Action.REVOKE_TOKENS))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(trusts.revoke, caller, context.path("id"))
    return go_to(context, "trusts", done="revoked")
