"""The list of hooks, one hook's deliveries, and revoking a hook."""

from starlette.responses import Response

from oncegate.domain.authorization import Action
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import ListQuery, go_to, show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases import hooks

routes = Routes()


@routes.get("/tasks/hooks", page(Action.READ_HOOKS))
async def list_hooks(context: RequestContext, caller: AdminPrincipal) -> Response:
    paging = context.query(ListQuery).paging
    found = await context.runtime.store.read_async(hooks.page, caller, paging)
    return show(context, caller, "hooks.html", found=found)


@routes.get("/tasks/hooks/{id}", page(Action.READ_HOOKS))
async def show_hook(context: RequestContext, caller: AdminPrincipal) -> Response:
    store, paging = context.runtime.store, context.query(ListQuery).paging
    summary = await store.read_async(hooks.show, caller, context.path("id"))
    found = await store.read_async(hooks.deliveries, caller, summary.hook.id, paging)
    address = (context.runtime.settings.public_url or context.root) + summary.hook.path
    return show(context, caller, "hook.html", summary=summary, address=address, found=found)


@routes.post("/tasks/hooks/{id}/revoke", page(Action.REVOKE_HOOKS))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(hooks.revoke, caller, context.path("id"))
    return go_to(context, "hooks", done="revoked")
