"""The device door: a device's own secret with its id, or a buyer's access token."""

from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import InvalidToken
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, bearer
from oncegate.ports.limiter import Quota
from oncegate.usecases.access import authentication


async def admit_device(context: RequestContext) -> DevicePrincipal:
    context.require_tls()
    store, ids = context.runtime.store, context.headers(b"x-device-id", b"x-cmbuyer-device-id")
    if len(ids) > 1:
        raise InvalidToken
    device_id = ids[0] if ids else None
    caller, should_record_use = await store.peek(
        authentication.admit_device, bearer(context), device_id, context.origin
    )
    context.ids["device"], context.tenant = caller.device_id, caller.tenant
    limit = context.runtime.settings.device_limit
    context.runtime.local_limiter.hit(Quota(f"device:{caller.device_id}", limit, 60))
    if should_record_use:
        store.write_later(authentication.record_device_use, caller.device_id)
    return caller


DEVICE = Door("device", admit_device)
