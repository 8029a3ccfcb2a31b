"""The service door: a bearer token, its scope and its rate limit."""

from collections.abc import Awaitable

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import ServicePrincipal
from oncegate.domain.access.tokens import Meter
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door, bearer
from oncegate.usecases.access import authentication


def service(action: Action, meter: Meter = Meter.READ) -> Door[ServicePrincipal]:
    async def admit(context: RequestContext) -> ServicePrincipal:
        caller = await admit_service(context)
        permit(caller, action)  # Refuse before reading the request. The use case checks too.
        await count(context, caller, meter)
        return caller

    return Door("service", admit, action.value.scope)


def count(context: RequestContext, caller: ServicePrincipal, meter: Meter) -> Awaitable[None]:
    """Count the request against one of the token's rate limits."""
    runtime = context.runtime
    return runtime.limiter.hit_async(authentication.quota(caller, meter, runtime.policy))


async def admit_service(context: RequestContext) -> ServicePrincipal:
    context.require_tls()
    store, keyring = context.runtime.store, context.runtime.keyring
    caller, should_record_use = await store.peek(
        authentication.admit_service, keyring, bearer(context), context.origin
    )
    context.ids["key"], context.tenant = caller.key_id, caller.tenant
    if should_record_use:
        store.write_later(authentication.record_token_use, caller.key_id)
    return caller
