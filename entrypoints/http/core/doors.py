"""The doors that need no credential, and the reading of a bearer token."""

from oncegate.domain.errors import InvalidToken
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Door


async def _anyone(context: RequestContext) -> None:
    return None


async def over_tls(context: RequestContext) -> None:
    """Admit anyone, but only over TLS or from this machine. Logins use it for their passwords."""
    context.require_tls()


OPEN = Door("open", _anyone)


def bearer(context: RequestContext) -> Secret:
    """Return the bearer token. Refuse two headers, since a proxy may have checked the other."""
    match context.headers(b"authorization"):
        case [value] if value[:7].lower() == "bearer ":
            # RFC 6750 allows several spaces before a service token. The device door wants one.
            token = value[7:].lstrip(" ")
            return Secret(token if token.startswith("fja_") else value[7:])
    raise InvalidToken
