"""The list of devices, and revoking one."""

from starlette.responses import Response

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import page
from oncegate.entrypoints.http.console.frame import go_back, show_list
from oncegate.entrypoints.http.console.listing import read_list
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.workers import devices

routes = Routes()


@routes.get("/tasks/devices", page(Action.READ_DEVICES))
async def list_devices(context: RequestContext, caller: AdminPrincipal) -> Response:
    listing = await read_list(context, filters.Devices, devices.page, caller)
    return show_list(context, caller, "devices.html", listing)


@routes.post("/tasks/devices/{id}/revoke", page(Action.REVOKE_DEVICES))
async def revoke(context: RequestContext, caller: AdminPrincipal) -> Response:
    await context.runtime.store.write_async(devices.revoke, caller, context.path("id"))
    return go_back(context, "devices", done="revoked")
