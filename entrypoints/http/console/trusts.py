"""The list of trusts, and revoking one."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_back, show_list
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.access import trusts

routes = Routes()


@routes.get("/tasks/trusts", page(Action.READ_TOKENS))
async def list_trusts(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Trusts, trusts.page, caller)
    return show_list(context, caller, "trusts.html", listing)


@routes.post("/tasks/trusts/{id}/revoke", page(Action.REVOKE_TOKENS))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(trusts.revoke, caller, context.path("id"))
    return go_back(context, "trusts", done="revoked")
