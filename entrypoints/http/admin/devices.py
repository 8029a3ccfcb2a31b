"""Devices, for admins. Only a command or the library issues one."""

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
from oncegate.entrypoints.views import Device, Page
from oncegate.usecases.workers import devices

DevicesQuery = query_of(filters.Devices, PageQuery)

routes = Routes()


@routes.get(
    API + "/devices", api(Action.READ_DEVICES), query=DevicesQuery, answers={200: Page[Device]}
)
async def list_devices(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List devices, newest first."""
    query = context.query(DevicesQuery)
    where = filter_of(context, filters.Devices, query)
    page = await context.runtime.store.read_async(devices.page, caller, query.paging, where)
    return answer(Page[Device].of(page.map(Device.of)))


@routes.post(API + "/devices/{id}/revoke", api(Action.REVOKE_DEVICES), answers={200: Device})
async def revoke_device(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End a device for good. The executions that it holds become LOST."""
    revoked = await context.runtime.store.write_async(devices.revoke, caller, context.path("id"))
    context.ids["device"] = revoked.device.id
    return answer(Device.of(revoked))
