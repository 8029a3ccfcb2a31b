"""The Overview: what needs attention, and the day before and after now."""

from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.upkeep.overview import CELL, CELLS
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes

routes = Routes()


@routes.get("/tasks/overview", page(Action.READ_EXECUTIONS))
async def show_overview(context: RequestContext, caller: AdminPrincipal) -> Response:
    found = await context.runtime.store.read_async(context.runtime.overview, caller)
    return show(context, caller, "overview.html", overview=found, cells=CELLS, cell_length=CELL)
