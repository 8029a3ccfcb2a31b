"""The list of hooks, one hook's deliveries, and revoking a hook."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_back, show_list
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.hooks import hooks

routes = Routes()


@routes.get("/tasks/hooks", page(Action.READ_HOOKS))
async def list_hooks(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Hooks, hooks.page, caller)
    return show_list(context, caller, "hooks.html", listing)


@routes.get("/tasks/hooks/{id}", page(Action.READ_HOOKS))
async def show_hook(context: RequestContext, caller: AdminPrincipal) -> Response:
    summary = await context.runtime.store.read_async(hooks.show, caller, context.path("id"))
    listing = await read_list(
        context, filters.HookDeliveries, hooks.deliveries, caller, summary.hook.id
    )
    address = (context.public_url or context.root) + summary.hook.path
    return show_list(context, caller, "hook.html", listing, summary=summary, address=address)


@routes.post("/tasks/hooks/{id}/revoke", page(Action.REVOKE_HOOKS))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(hooks.revoke, caller, context.path("id"))
    return go_back(context, "hooks", done="revoked")
