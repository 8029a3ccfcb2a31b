"""Devices, for admins. Only a command or the library issues one."""

from starlette.responses import Response

from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin_door import API, api
from oncegate.entrypoints.http.answers import answer
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.inputs import PageQuery
from oncegate.entrypoints.http.routes import Routes
from oncegate.entrypoints.views import Device, Page
from oncegate.usecases import devices

routes = Routes()


@routes.get(API + "/devices", api(), query=PageQuery, answers={200: Page[Device]})
async def list_devices(call: Call, caller: AdminPrincipal) -> Response:
    """List devices, newest first."""
    page = await call.core.store.read_async(devices.page, caller, call.query(PageQuery).paging)
    return answer(Page[Device].of(page.map(Device.of)))


@routes.post(API + "/devices/{id}/revoke", api(), answers={200: Device})
async def revoke_device(call: Call, caller: AdminPrincipal) -> Response:
    """End a device for good. The executions that it holds become LOST."""
    revoked = await call.core.store.write_async(devices.revoke, caller, call.path("id"))
    call.ids["device"] = revoked.device.id
    return answer(Device.of(revoked))
