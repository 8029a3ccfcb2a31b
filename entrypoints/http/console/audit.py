"""The audit log."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import OFFERED, show_list
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.access import audit
from oncegate.usecases.jobs import jobs

routes = Routes()


@routes.get("/tasks/audit", page(Action.READ_AUDIT))
async def list_events(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Audit, audit.page, caller)
    offered = await context.runtime.store.read_async(jobs.first, caller, OFFERED)
    return show_list(context, caller, "audit.html", listing, jobs=offered.records)
