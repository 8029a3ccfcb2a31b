"""The device door: a device's own secret with its id, or a buyer's access token."""

from oncegate.domain.errors import InvalidToken
from oncegate.domain.principals import DevicePrincipal
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.doors import bearer
from oncegate.entrypoints.http.routes import Door
from oncegate.usecases import doors


async def admit_device(call: Call) -> DevicePrincipal:
    call.require_tls()
    store, ids = call.core.store, call.headers(b"x-device-id", b"x-cmbuyer-device-id")
    if len(ids) > 1:
        raise InvalidToken
    device_id = ids[0] if ids else None
    caller, is_news = await store.peek(doors.admit_device, bearer(call), device_id, call.origin)
    call.ids["device"], call.tenant = caller.device_id, caller.tenant
    if is_news:
        store.write_later(doors.note_sighting, caller.device_id)
    return caller


DEVICE = Door("device", admit_device)
