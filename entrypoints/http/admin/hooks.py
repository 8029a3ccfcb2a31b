"""Hooks, for admins. Only a command or the library creates or rotates one."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.admin.filtering import filter_of, query_of
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Page
from oncegate.entrypoints.views.hooks import Hook, HookDelivery
from oncegate.usecases.hooks import hooks

HooksQuery = query_of(filters.Hooks, PageQuery)
HookDeliveriesQuery = query_of(filters.HookDeliveries, PageQuery)

routes = Routes()


@routes.get(API + "/hooks", api(Action.READ_HOOKS), query=HooksQuery, answers={200: Page[Hook]})
async def list_hooks(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List hooks, the active ones first."""
    query = context.query(HooksQuery)
    where = filter_of(context, filters.Hooks, query)
    page = await context.runtime.store.read_async(hooks.page, caller, query.paging, where)
    return answer(Page[Hook].of(page.map(Hook.of)))


@routes.get(
    API + "/hooks/{id}/deliveries",
    api(Action.READ_HOOKS),
    query=HookDeliveriesQuery,
    answers={200: Page[HookDelivery]},
)
async def list_hook_deliveries(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List a hook's latest deliveries and what came of each, newest first."""
    query = context.query(HookDeliveriesQuery)
    where = filter_of(context, filters.HookDeliveries, query)
    page = await context.runtime.store.read_async(
        hooks.deliveries, caller, context.path("id"), query.paging, where
    )
    return answer(Page[HookDelivery].of(page.map(HookDelivery.copy_of)))


@routes.post(API + "/hooks/{id}/revoke", api(Action.REVOKE_HOOKS), answers={200: Hook})
async def revoke_hook(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End a hook for good."""
    revoked = await context.runtime.store.write_async(hooks.revoke, caller, context.path("id"))
    context.ids["hook"] = revoked.hook.name
    return answer(Hook.of(revoked))
