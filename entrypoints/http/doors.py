"""The doors: which part of a request is the credential, and who is asked about it."""

from oncegate.domain.errors import InvalidToken
from oncegate.domain.principals import ServicePrincipal
from oncegate.domain.secret import Secret
from oncegate.domain.tokens import Meter
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.routes import Door
from oncegate.usecases import doors


async def _anyone(call: Call) -> None:
    return None


async def over_tls(call: Call) -> None:
    """For the two logins, which are open to all but take a password."""
    call.require_tls()


OPEN = Door("open", _anyone)


def service(scope: str, meter: Meter = Meter.READ) -> Door[ServicePrincipal]:
    async def admit(call: Call) -> ServicePrincipal:
        caller = await admit_service(call)
        caller.require(scope)
        await call.core.limiter.hit_async(doors.quota(caller, meter, call.core.policy))
        return caller

    return Door("service", admit, scope)


async def admit_service(call: Call) -> ServicePrincipal:
    call.require_tls()
    store, keyring = call.core.store, call.core.keyring
    caller, is_news = await store.peek(doors.admit_service, keyring, bearer(call), call.origin)
    call.ids["key"], call.tenant = caller.key_id, caller.tenant
    if is_news:
        store.write_later(doors.note_use, caller.key_id)
    return caller


def bearer(call: Call) -> Secret:
    """A repeat is refused: a proxy in front may have judged the other one."""
    match call.headers(b"authorization"):
        case [value] if value[:7].lower() == "bearer ":
            return Secret(value[7:])
    raise InvalidToken
