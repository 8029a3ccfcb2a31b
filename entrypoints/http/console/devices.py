"""The list of devices, and revoking one."""

from starlette.responses import Response

from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import page
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console.frame import ListQuery, go_to, show
from oncegate.entrypoints.http.routes import Routes
from oncegate.usecases import devices

routes = Routes()


@routes.get("/tasks/devices", page())
async def list_devices(call: Call, caller: AdminPrincipal) -> Response:
    found = await call.core.store.read_async(devices.page, caller, call.query(ListQuery).paging)
    return show(call, caller, "devices.html", found=found)


@routes.post("/tasks/devices/{id}/revoke", page())
async def revoke(call: Call, caller: AdminPrincipal) -> Response:
    await call.core.store.write_async(devices.revoke, caller, call.path("id"))
    return go_to(call, "devices", done="revoked")
