"""Workers and pools, for admins."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.paging import Page as Found
from oncegate.entrypoints.http.admin.door import API, api
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Page
from oncegate.entrypoints.views.queueing import Pool, Worker
from oncegate.usecases.queue import pools
from oncegate.usecases.workers import workers

routes = Routes()


@routes.get(
    API + "/workers", api(Action.READ_WORKERS), query=PageQuery, answers={200: Page[Worker]}
)
async def list_workers(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List the workers that are alive, by name."""
    paging = context.query(PageQuery).paging
    loads = await context.runtime.store.read_async(workers.loads, caller)
    return answer(Page[Worker].of(Found.cut(loads, paging).map(Worker.of)))


@routes.get(API + "/pools", api(Action.READ_WORKERS), query=PageQuery, answers={200: Page[Pool]})
async def list_pools(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List the tenant's pools, by name, with how full each is."""
    paging = context.query(PageQuery).paging
    loads = await context.runtime.store.read_async(pools.loads, caller)
    return answer(Page[Pool].of(Found.cut(loads, paging).map(Pool.of)))
