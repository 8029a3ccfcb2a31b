"""The pages that only show something: the Overview, and the lists that need no form."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.upkeep.overview import CELL, CELLS
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import OFFERED, show, show_list
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.queueing import Worker
from oncegate.usecases.access import audit, trusts
from oncegate.usecases.hooks import hooks
from oncegate.usecases.jobs import jobs
from oncegate.usecases.queue import pools
from oncegate.usecases.workers import devices, workers

routes = Routes()


@routes.get("/tasks/audit", page(Action.READ_AUDIT))
async def list_events(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Audit, audit.page, caller)
    offered = await context.runtime.store.read_async(jobs.first, caller, OFFERED)
    return show_list(context, caller, "audit.html", listing, jobs=offered.records)


@routes.get("/tasks/devices", page(Action.READ_DEVICES))
async def list_devices(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Devices, devices.page, caller)
    return show_list(context, caller, "devices.html", listing)


@routes.get("/tasks/trusts", page(Action.READ_TOKENS))
async def list_trusts(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Trusts, trusts.page, caller)
    return show_list(context, caller, "trusts.html", listing)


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


@routes.get("/tasks/workers", page(Action.READ_WORKERS))
async def show_workers(context: RequestContext, caller: AdminPrincipal) -> Response:
    store = context.runtime.store
    alive = await store.read_async(workers.loads, caller)
    pool_loads = await store.read_async(pools.loads, caller)
    unserved = await store.read_async(workers.wanted, caller, context.runtime.policy)
    values = {"workers": [*map(Worker.of, alive)], "pools": pool_loads, "unserved": unserved}
    return show(context, caller, "workers.html", **values)


@routes.get("/tasks/overview", page(Action.READ_EXECUTIONS))
async def show_overview(context: RequestContext, caller: AdminPrincipal) -> Response:
    found = await context.runtime.store.read_async(context.runtime.overview, caller)
    return show(context, caller, "overview.html", overview=found, cells=CELLS, cell_length=CELL)
