"""The workers that are alive, and how full the pools are."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.queue import pools
from oncegate.usecases.workers import workers

routes = Routes()


@routes.get("/tasks/workers", page(Action.READ_WORKERS))
async def show_workers(context: RequestContext, caller: AdminPrincipal) -> Response:
    store = context.runtime.store
    alive = await store.read_async(workers.loads, caller)
    pool_loads = await store.read_async(pools.loads, caller)
    return show(context, caller, "workers.html", workers=alive, pools=pool_loads)
